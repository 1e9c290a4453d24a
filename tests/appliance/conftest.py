import pytest

from tests.appliance.rig import rigged


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as running:
        yield running
