"""The tables of one command. The terminal, the report and the files are all views of these."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from attrs import field, frozen

from studyweave.errors import Doubt

if TYPE_CHECKING:
    from studyweave.pipeline.model import Model

Command = Literal["run", "validate", "inspect", "compare"]
Severity = Literal["serious", "caution", "note"]
SEVERITIES: tuple[Severity, ...] = ("serious", "caution", "note")


@frozen
class Finding:
    severity: Severity
    topic: str
    text: str


def note_finding(topic: str, note: str) -> Finding:
    """A note from reading or fitting, as a caution if it may point to a mistake."""
    return Finding("caution" if isinstance(note, Doubt) else "note", topic, str(note))


@frozen(eq=False, repr=False)
class Results:
    command: Command
    tables: dict[str, pd.DataFrame]  # each is written as NAME.tsv
    about: dict[str, Any]  # run.json: options, seed, input checksums and versions
    plot_data: dict[str, pd.DataFrame] = field(factory=dict)  # tables that only the figures need
    model: Model | None = None

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __repr__(self) -> str:
        return f"<Results of {self.command}: {', '.join(self.tables)}>"

    def findings(self, *severities: Severity) -> list[str]:
        table = self.tables["findings"]
        return list(table.loc[table["severity"].isin(severities), "text"])


def findings_table(findings: list[Finding]) -> pd.DataFrame:
    """Each finding once, the most serious first."""
    ordered = sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))
    return pd.DataFrame(
        [(f.severity, f.topic, f.text) for f in ordered], columns=["severity", "topic", "text"]
    )
