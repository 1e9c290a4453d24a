"""The analysis worker: `python -P -m appliance.workers.analysis SOCKET PARENT_PID`."""

import sys
from typing import TYPE_CHECKING

from appliance.workers.host import Host
from appliance.workers.messages import FORECAST, Forecasts, Health

if TYPE_CHECKING:
    from models.runtime.deter import Deter


def _load() -> tuple["Deter", Health]:
    from models.runtime.deter import Deter  # Only now, once the network is out of its reach.

    deter = Deter()
    return deter, Health(state="ready", model="DETER", version=deter.version, device=deter.provider)


if __name__ == "__main__":
    host = Host(_load)
    host.offer(FORECAST, lambda deter, job, _: Forecasts(forecasts=deter.predict(job.windows)))
    host.main(*sys.argv[1:3])
