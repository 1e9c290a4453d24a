import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

ROOT = Path(__file__).resolve().parents[1]


def unavailable(reason):
    """Skip on a developer's machine; fail in CI, where every test must run."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("VIGIL_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        unavailable(f"no data folder at {folder}; set VIGIL_DATA")
    return folder


@pytest.fixture(scope="session")
def language_model():
    """The path of the demo's language model, fetched into the user's cache if it is not there."""
    from drivers.clinical.errors import Refused
    from models.language.catalogue import DEMO
    from models.language.fetch import fetch

    try:
        return fetch(DEMO, print)
    except Refused as error:
        return unavailable(str(error))
