"""The manual's shape. test_snippets.py runs its code."""

import re

import pytest
import study_keys
from manual import PAGES, page_name


def test_the_study_file_page_lists_every_key():
    assert study_keys.PAGE.read_text(encoding="utf-8") == study_keys.page()
    assert "|  |\n" not in study_keys.page()


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_no_code_stands_where_it_would_not_be_run(page):
    rest = re.sub(r"(?ms)^```(bash|python|yaml|csv|latex)\n.*?^```", "", page.read_text(encoding="utf-8"))
    assert re.findall(r"(?m)^ {4}(?:sayso|python|pip|make) .*|`python .*`", rest) == []
    for output in re.findall(r"(?ms)^```\w*\n(.*?)^```", rest):
        assert re.findall(r"(?m)^(?:sayso |python |pip |make |import |\w+:).*", output) == []
