"""The location of third-party data, which are outside the repository."""

from pathlib import Path

import pytest

SHARED_DATA_DIRECTORY = Path(__file__).resolve().parents[3] / "shared" / "data"

requires_shared_data = pytest.mark.skipif(
    not SHARED_DATA_DIRECTORY.is_dir(), reason="the third-party data directory ../shared/data is missing"
)
