"""The manual's pages, and their blocks of code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """Each is a language and its code."""
    return re.findall(r"(?ms)^```(bash|python|yaml|csv|latex)\n(.*?)^```", page.read_text(encoding="utf-8"))
