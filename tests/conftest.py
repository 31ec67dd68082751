import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder that holds the real `data/` and `formats/` files."""
    folder = os.environ.get("OUTSAMPLE_TEST_DATA")
    if not folder:
        pytest.skip("OUTSAMPLE_TEST_DATA is not set")
    return Path(folder).resolve()
