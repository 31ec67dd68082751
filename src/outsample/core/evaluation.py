"""What analysis hands to the report: small tables and sentences."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from outsample.core.notes import Finding, Notice


@dataclass
class Evaluation:
    """`tables` become `tables/<name>.csv`, `files` become CSVs of that name in the run folder itself, and
    `facts` join the top level of `summary.json`."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    files: dict[str, pl.DataFrame] = field(default_factory=dict)

    def add(self, other: "Evaluation") -> None:
        self.tables |= other.tables
        self.findings += other.findings
        self.notices += other.notices
        self.facts |= other.facts
        self.files |= other.files
