from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "studies").is_dir():
        pytest.skip("needs the public data in ../shared, which is not part of the project")
    return folder


@pytest.fixture(scope="session")
def sample_data():
    return ROOT / "sample_data"
