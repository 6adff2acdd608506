"""The closing table."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sayso.report.claims import verdict_lines
from sayso.report.wording import counted
from sayso.stats.verdict import MEETS, NOT_TESTED, REFUTED, SUPPORTED

_STYLES = {SUPPORTED: "bold green", MEETS: "bold green", REFUTED: "bold magenta", NOT_TESTED: "dim"}


def print_findings(summary: dict[str, Any]) -> None:
    console = Console()
    for found in summary["families"].values():
        pairs = counted(found["framing_pairs"], "framing pair")
        counts = f"{found['requests']} requests, {pairs}, {found['prompts']} prompts"
        console.print(Text(f"\n{found['model']} ({summary['protocol']}; {counts})", "bold"))
        console.print(Text(found["premise"]["sentence"]))
        table = Table("Claim", "Verdict", "Why", box=box.SIMPLE_HEAD, pad_edge=False)
        for _, claim, verdict, reason in verdict_lines(found):
            table.add_row(claim.short, Text(verdict, _STYLES.get(verdict, "bold")), Text(reason))
        console.print(table)
    if (replication := summary["replication"])["verdict"] != NOT_TESTED:
        console.print(Text(f"H2 across families and sizes: {replication['verdict']}. {replication['reason']}"))
