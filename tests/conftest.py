import json
import os
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from outsample.cli import main


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the real `data/` and `formats/` files."""
    folder = os.environ.get("OUTSAMPLE_TEST_DATA")
    if not folder:
        pytest.skip("OUTSAMPLE_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command in this process. Gives its `status`, `out` and `err`, and `json` parsed from `out`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["outsample", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments else None
        return SimpleNamespace(status=stopped.value.code, out=out, err=err, json=parsed)

    return run


@pytest.fixture
def open_report():
    """Open a report in headless Chromium with no network, wait for its charts, and fail on any console error."""
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if executable is None:
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)

        def visit(path, width=1200, scripts=True):
            viewport = {"width": width, "height": 900}
            page = browser.new_context(offline=True, viewport=viewport, java_script_enabled=scripts).new_page()
            faults = []
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("dialog", lambda dialog: (faults.append("a dialog opened"), dialog.dismiss()))
            page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
            page.goto(Path(path).resolve().as_uri(), timeout=120_000)
            if scripts:
                page.wait_for_selector("body[data-drawn=all]", timeout=120_000)
                assert page.locator(".chart:has(.main-svg)").count() == page.locator(".chart").count() > 0
            assert faults == []
            return page

        yield visit
        browser.close()
