"""What a run prints at its end: the story, then the verdicts."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sayso.report.claims import NOT_TESTED, TOPICS, verdict_lines
from sayso.report.wording import clipped, how_to_read, sample_size

_STYLES = {"supported": "bold green", "meets": "bold green", "refuted": "bold magenta", NOT_TESTED: "dim"}


def _story(family: dict[str, Any], words: dict[str, str]) -> Table:
    story = Table.grid(padding=(0, 2))
    story.add_column(style="dim", no_wrap=True)
    for label, arm in ("A framing", "treatment"), ("Its control", "control"):
        story.add_row(label, Text(clipped(family["example"][arm], 240) or "(the bare request)", "italic"))
    story.add_row("The score", Text(how_to_read(words)))
    for part in family["story"]:
        story.add_row(TOPICS[part["topic"]].label, Text(part["sentence"]))
    return story


def _verdicts(family: dict[str, Any]) -> Table:
    table = Table("Claim", "Verdict", "Why", box=box.SIMPLE_HEAD, pad_edge=False)
    for line in verdict_lines(family):
        table.add_row(line.claim.short, Text(line.verdict, _STYLES.get(line.verdict, "bold")), Text(line.reason))
    return table


def print_findings(summary: dict[str, Any]) -> None:
    console = Console()
    for family in summary["families"].values():
        heading = f"\n{family['model']} ({summary['protocol']}; {sample_size(family, summary['words'])})\n"
        console.print(Text(heading, "bold"), _story(family, summary["words"]), _verdicts(family))
    if (replication := summary["replication"])["verdict"] != NOT_TESTED:
        console.print(Text(f"H2 across families and sizes: {replication['verdict']}. {replication['reason']}"))
