import numpy as np
import polars as pl
import pytest

import outsample


def test_the_demo_report_draws_offline_fits_a_phone_and_reads_without_scripts(cli, open_report, tmp_path):
    run = cli("demo", "--out", tmp_path)
    assert run.status == 0
    assert "No evidence of skill" in run.out
    assert str(tmp_path / "report.html") in run.out
    assert (tmp_path / "report.html").stat().st_size < 10e6
    phone = open_report(tmp_path / "report.html", width=390)
    assert phone.evaluate("document.documentElement.scrollWidth") == 390
    plain = open_report(tmp_path / "report.html", scripts=False)
    assert "No evidence of skill" in plain.inner_text(".verdict")
    assert "zero (baseline)" in plain.locator("table").first.inner_text()


@pytest.mark.parametrize("name", ["</script><script>alert(1)</script>", "=1+1", "<b>x</b>[bold]"])
def test_users_text_stays_text(cli, open_report, tmp_path, name):
    random = np.random.default_rng(0)
    entity = np.tile([name, "B", "C", "D"], 100)
    y = random.normal(size=400) * np.where(entity == name, 5, 1)
    frame = pl.DataFrame({"time": np.repeat(np.arange(100), 4), "entity": entity, "y": y, name: y / 9})
    frame.write_parquet(tmp_path / "in.parquet")
    run = cli("evaluate", tmp_path / "in.parquet", "--forecast", name, "--out", tmp_path / "run")
    assert name in "".join(run.out.split())
    page = open_report(tmp_path / "run/report.html")
    assert name in page.inner_text(".verdict")
    assert any(name in text for text in page.locator(".chart text").all_text_contents())
    for path in (tmp_path / "run/tables").iterdir():
        table = pl.read_csv(path, infer_schema=False, has_header=False)
        assert not any(column.str.starts_with("=").any() for column in table)
    assert name in outsample.load(tmp_path / "run").tables["by_entity"]["key"]
