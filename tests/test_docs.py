"""The manual's shape. test_snippets.py runs its code."""

import re

import pytest
import study_keys
from manual import PAGES, ROOT, page_name


def test_the_study_file_page_lists_every_key():
    assert study_keys.PAGE.read_text(encoding="utf-8") == study_keys.page()
    assert "|  |\n" not in study_keys.page()


def anchors(page):
    """As GitHub makes them from headings. A comment in a block of code is no heading."""
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [name for name in map(page_name, ROOT.glob("docs/*.md")) if f"({name})" not in readme] == []


def test_the_architecture_page_names_real_code():
    named = re.findall(r"`(\w+)` in `([\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert named
    for name, file in named:
        source = (ROOT / "src/sayso" / file).read_text(encoding="utf-8")
        assert re.search(rf"(?m)^(?: *def |class )?{name}\b", source), f"{name} in {file}"


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_no_code_stands_where_it_would_not_be_run(page):
    rest = re.sub(r"(?ms)^```(bash|python|yaml|csv|latex)\n.*?^```", "", page.read_text(encoding="utf-8"))
    assert re.findall(r"(?m)^ {4}(?:sayso|python|pip|make) .*|`python .*`", rest) == []
    for output in re.findall(r"(?ms)^```\w*\n(.*?)^```", rest):
        assert re.findall(r"(?m)^(?:sayso |python |pip |make |import |\w+:).*", output) == []
