"""Sentences that travel with a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """What was dropped or assumed, why, and how many rows it touched."""

    kind: str
    text: str
    rows: int = 0


@dataclass(frozen=True)
class Finding:
    """One plain sentence with its numbers.

    `rank` orders the report: 0 is a warning that the result may be false, 1 the study's main point,
    2 where the forecast fails, 3 background.
    """

    kind: str
    text: str
    rank: int = 2
