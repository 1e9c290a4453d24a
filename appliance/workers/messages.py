"""What the core asks of its workers."""

from typing import Literal

from appliance.api.messages import Empty, Message
from appliance.api.methods import Access, Method
from models.features.theatre import TheatreWindow
from models.features.window import Window
from models.language.messages import Completion, Prompt
from models.runtime.forecast import Forecast


class Health(Message):
    """`model` is a name for people, and `version` says exactly which file it is."""

    state: Literal["starting", "ready", "unavailable"]
    model: str = ""
    version: str = ""
    device: str = ""
    detail: str = ""
    overdue_s: float = 0


class Job(Message):
    deadline_s: float


class ForecastJob(Job):
    windows: list[Window]


class TheatreJob(Job):
    windows: list[TheatreWindow]


class Forecasts(Message):
    version: str
    forecasts: list[Forecast]


class CompletionJob(Job):
    prompt: Prompt


class ForgetJob(Job):
    stay: str


PING = Method("ping", Empty, Health, Access.OWNER)
FORECAST = Method("forecast", ForecastJob, Forecasts, Access.OWNER)
FORECAST_THEATRE = Method("forecast_theatre", TheatreJob, Forecasts, Access.OWNER)
COMPLETE = Method("complete", CompletionJob, Completion, Access.OWNER)
FORGET = Method("forget", ForgetJob, Empty, Access.OWNER)
