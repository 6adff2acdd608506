#!/usr/bin/env bash
# Install sayso from a wheel, then from a git URL, outside the checkout, and run a study with each.
# The dependencies are borrowed from .venv, so that torch is not installed twice more.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$checkout/.venv/bin/python
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

PYTHONPATH=$checkout/tests "$python" -c 'import tiny; tiny.save_tiny("model")'
"$python" -m pip wheel --quiet --no-deps --wheel-dir wheels "$checkout"
packages='import sysconfig; print(sysconfig.get_path("purelib"))'

for source in wheels/sayso-*.whl "git+file://$checkout"; do
    echo "Installing from $source"
    rm -rf env runs
    "$python" -m venv --without-pip env
    "$python" -m pip --python env/bin/python install --quiet --no-deps "$source"
    # A folder that a .pth file names has its own .pth files ignored, so the editable checkout stays out of sight.
    "$python" -c "$packages" > "$(env/bin/python -c "$packages")/dependencies.pth"
    [[ $(env/bin/python -c 'import sayso; print(sayso.__file__)') == "$(pwd -P)"/env/* ]]
    env/bin/sayso run --model model --out runs/tiny --set 'layers=[1,2]' --set placebos.draws=39
    env/bin/sayso verify runs/tiny
done
