import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_folder():
    """Give a sub-folder of the DATA setting, or skip the test that needs it."""
    root = Path(os.environ.get("DATA") or "data/raw").resolve()

    def find(name):
        if not (root / name).exists():
            pytest.skip(f"needs {name} in the DATA folder")
        return root / name

    return find
