"""Runs every example in the README and under docs/.

A page's fenced blocks run in order, in one folder, and its `python` blocks share their variables. In `sh` blocks
each `outsample` line is run and must exit with 0, or with N if it ends in `# exits with N`; `.ci/run` runs the
README's other lines. A block whose first line is `# NAME.toml` or `# NAME.py` is saved under that name.

The folder starts with simulated files: `prices.csv` (daily bars of one symbol, as Yahoo writes them), `panel.csv`
(`date`, `ticker`, `close`, a feature `dp`, and `y`, the next step's return) and `predictions.csv` (`date`, `ticker`,
`y`, forecasts `a`, `b` and `naive`, and a context column `spread`). A page makes any others in a `python` block.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from outsample.simulate.prices import random_walk

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


def write_samples():
    generator = np.random.default_rng(0)
    close = pl.col("close")
    bars = random_walk(3500).filter(pl.col("date").dt.weekday() < 6)
    opened, reach = close.shift(1).fill_null(close), 1 + generator.uniform(0, 0.005, len(bars))
    bars.select(
        Date="date",
        Open=opened,
        High=pl.max_horizontal(opened, close) * reach,
        Low=pl.min_horizontal(opened, close) / reach,
        Close=close,
        **{"Adj Close": close},
        Volume=generator.integers(1000, 9000, len(bars)),
    ).write_csv("prices.csv")
    panel = random_walk(300, symbols=6, seed=1).rename({"symbol": "ticker"})
    panel = panel.with_columns(dp=generator.normal(size=len(panel)), y=close.log().diff().shift(-1).over("ticker"))
    panel.write_csv("panel.csv")
    noise = {name: 0.002 * generator.normal(size=len(panel)) for name in ("a", "b", "spread")}
    panel.select("date", "ticker", "y", **noise, naive=0.0).write_csv("predictions.csv")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    write_samples()
    variables = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if saved := re.match(r"# (\S+\.(?:toml|py))\n", code):
            Path(saved[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), variables)
        else:
            assert language == "sh", "a toml block needs a first line that names its file"
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("outsample "):
                    expected = re.search(r"# exits with (\d)", line)
                    result = cli(*shlex.split(line, comments=True)[1:])
                    assert result.status == (int(expected[1]) if expected else 0), (line, result.err)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
