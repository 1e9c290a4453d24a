"""The analysis worker: `python -P -m appliance.workers.analysis SOCKET PARENT_PID MODELS_FOLDER`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from appliance.workers.host import Host
from appliance.workers.messages import FORECAST, FORECAST_THEATRE, ForecastJob, Forecasts, Health, TheatreJob
from models.runtime.locate import weights_for

if TYPE_CHECKING:
    from models.runtime.deter import Deter
    from models.runtime.theatre import Theatre


class _Models(NamedTuple):
    deter: "Deter"
    theatre: "Theatre"


def _load() -> tuple[_Models, Health]:
    # Only now, once the network is out of their reach.
    from models.runtime.deter import Deter
    from models.runtime.theatre import Theatre

    folder = Path(sys.argv[3])
    models = _Models(Deter(weights_for("deter", folder)), Theatre(weights_for("theatre", folder)))
    versions = ", ".join(model.version for model in models)
    providers = ", ".join(dict.fromkeys(model.provider for model in models))
    return models, Health(state="ready", model=versions, version=versions, device=providers)


def _deter(models: _Models, job: ForecastJob, _: object) -> Forecasts:
    return Forecasts(forecasts=models.deter.predict(job.windows), version=models.deter.version)


def _theatre(models: _Models, job: TheatreJob, _: object) -> Forecasts:
    return Forecasts(forecasts=models.theatre.predict(job.windows), version=models.theatre.version)


if __name__ == "__main__":
    host = Host(_load)
    host.offer(FORECAST, _deter)
    host.offer(FORECAST_THEATRE, _theatre)
    host.main(*sys.argv[1:3])
