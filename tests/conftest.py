from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Other labs' public trials, which are kept beside the checkout and not in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder of real data, ../shared/data, is absent")
    return folder
