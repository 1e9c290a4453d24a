from collections.abc import AsyncIterator
from pathlib import Path

import pytest

from tests.appliance.console.stand_in import StandIn


@pytest.fixture
async def core(tmp_path: Path) -> AsyncIterator[StandIn]:
    stand_in = StandIn(tmp_path / "core.sock")
    await stand_in.start()
    yield stand_in
    await stand_in.stop()
