"""The report: one self-contained page, from the summary and the tables alone."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, Template

from outsample.reporting import diagnosis, direction, leaderboard, momentum, probability, returns, volatility
from outsample.reporting.sections import Section, View

SECTIONS: tuple[Callable[[View], Section | None], ...] = (
    leaderboard.leaderboard,
    *momentum.SECTIONS,
    *returns.SECTIONS,
    *direction.SECTIONS,
    leaderboard.over_time,
    leaderboard.against_actual,
    returns.large_moves,
    *probability.SECTIONS,
    *diagnosis.SECTIONS,
    *volatility.SECTIONS,
    leaderboard.importance,
    leaderboard.intervals,
    leaderboard.comparisons,
)


@cache
def _template() -> Template:
    source = (Path(__file__).parent / "templates/report.html").read_text(encoding="utf-8")
    return Environment(autoescape=True, trim_blocks=True).from_string(source)


@cache
def _plotly_script() -> str:
    package = find_spec("plotly")
    assert package is not None and package.origin is not None
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text(encoding="utf-8")


def render(view: View) -> str:
    findings = view.summary["findings"]
    return _template().render(
        summary=view.summary,
        verdict=leaderboard.VERDICTS[view.summary["verdict"]],
        warnings=[finding for finding in findings if finding["rank"] == 0],
        findings=[finding for finding in findings if finding["rank"] > 0],
        sections=[section for build in SECTIONS if (section := build(view))],
        plotly=_plotly_script(),
    )
