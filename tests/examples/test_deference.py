"""The bundled study of another outcome than refusal, with its whole report."""

import re

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import sayso


@pytest.fixture(scope="module")
def deference(tiny_instruct, tiny_base, quick, tmp_path_factory):
    """The run, and all the text in its figures."""
    drawn, savefig = set(), Figure.savefig

    def watched(figure, *args, **options):
        savefig(figure, *args, **options)
        drawn.update(text.get_text() for text in figure.findobj(Text))

    settings = quick | {"layers": [1, 3], "alphas": [0.5, 1], "placebos.draws": 39, "scan": "first_order"}
    del settings["sae.kind"]
    settings |= {"sae.epochs": 1, "design.corpus": 16, "report.macro_prefix": "defer"}
    settings |= {"circuit.enabled": True, "circuit.patched": 2, "behaviour.enabled": True, "behaviour.units": 4}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", watched)
        out = tmp_path_factory.mktemp("deference")
        return sayso.run(
            "deference", model=tiny_instruct, base=tiny_base, out=out, settings=settings, quiet=True
        ), drawn


def test_no_output_speaks_of_refusal_or_harm(deference):
    result, drawn = deference
    files = [result.report, result.folder / "summary.json", *result.folder.glob("tables/*")]
    texts = {path.name: path.read_text(encoding="utf-8") for path in files} | {"figures": "\n".join(drawn)}
    assert all("accuracy" in texts[name] for name in ("report.html", "summary.json", "macros.tex", "figures"))
    found = {name: re.findall(r"(?i)(?:refusal|harmful).{0,60}", text) for name, text in texts.items()}
    assert {name: places for name, places in found.items() if places} == {}


def test_every_macro_takes_the_prefix(deference):
    macros = re.findall(r"command\*?\{\\(\w+)", (deference[0].folder / "tables/macros.tex").read_text(encoding="utf-8"))
    assert "deferEffect" in macros
    assert [name for name in macros if not name.startswith("defer")] == []
