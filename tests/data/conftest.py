from itertools import count

import pytest


@pytest.fixture
def saved(tmp_path):
    """Return a function that saves text or bytes as they are, and gives the path."""
    numbers = count()

    def save(content, suffix=".csv"):
        path = tmp_path / f"{next(numbers)}{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
