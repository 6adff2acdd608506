#!/usr/bin/env bash
# Install sayso from a wheel, then from a git URL, each into a new environment outside the checkout, and run a study.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$checkout/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

PYTHONPATH=$checkout/tests "$python" -c 'import tiny; tiny.save_tiny("model")'
"$python" -m pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"
# Only torch is pinned, to spare gigabytes of downloads. The rest resolves as it would for a user.
torch=$(grep '^torch==' "$checkout/constraints.txt")

for source in wheels/sayso-*.whl "git+file://$checkout"; do
    echo "Installing from $source"
    rm -rf env runs
    "$python" -m venv env
    env/bin/pip install --quiet --no-compile "$torch" "$source"
    env/bin/sayso run --model model --out runs/tiny --set 'layers=[1,2]' --set placebos.draws=39 \
        --behaviour --set behaviour.max_new_tokens=2
    env/bin/sayso verify runs/tiny
done
