import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which belong to other people and stay out of the project."""
    beside_the_clone = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("TAILWISE_DATA", beside_the_clone))
    if not (folder / "manifest.json").is_file():
        pytest.skip(f"no real data sets in {folder}; set TAILWISE_DATA to their folder")
    return folder
