import outsample
from outsample.simulate.bars import random_bars


def test_trading_pays_costs_unasked_and_a_finding_gives_the_break_even_cost():
    summary = outsample.direction(random_bars(1500, persistence=-0.3)).summary
    assert summary["trading"]["cost_bps"] > 0 < summary["break_even_bps"]
    assert "break-even" in [finding["kind"] for finding in summary["findings"][:3]]
