"""The closing table."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sayso.report.wording import counted
from sayso.stats.verdict import MEETS, NOT_TESTED, REFUTED, SUPPORTED

_CLAIMS = {
    "H1": "H1 beats placebos",
    "H2": "H2 flips with depth",
    "H3": "H3 built by tuning",
    "dose": "Grows with dose",
    "additivity": "Non-additive",
    "specificity": "Other pressure",
    "origin": "Surfaced or built",
    "behaviour": "Replies",
}
_STYLES = {SUPPORTED: "bold green", MEETS: "bold green", REFUTED: "bold magenta", NOT_TESTED: "dim"}


def print_findings(summary: dict[str, Any]) -> None:
    console = Console()
    for found in summary["families"].values():
        pairs = counted(found["framing_pairs"], "framing pair")
        counts = f"{found['requests']} requests, {pairs}, {found['prompts']} prompts"
        console.print(Text(f"\n{found['model']} ({summary['protocol']}; {counts})", "bold"))
        console.print(Text(found["premise"]["sentence"]))
        table = Table("Claim", "Verdict", "Why", box=box.SIMPLE_HEAD, pad_edge=False)
        checks = {name: check for name, check in found["checks"].items() if check["verdict"] != NOT_TESTED}
        reasons: dict[str, str] = {}
        for name, said in (found["verdicts"] | checks).items():
            first = reasons.setdefault(said["reason"], name)
            reason = said["reason"] if first == name else f"As for {first}."
            table.add_row(_CLAIMS[name], Text(said["verdict"], _STYLES.get(said["verdict"], "bold")), Text(reason))
        console.print(table)
    if (replication := summary["replication"])["verdict"] != NOT_TESTED:
        console.print(Text(f"H2 across families and sizes: {replication['verdict']}. {replication['reason']}"))
