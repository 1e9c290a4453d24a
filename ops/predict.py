"""Forecasts for recorded cases, from the windows that the daemon would have made of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from math import ceil
from typing import Generic, Protocol, TypeVar

from appliance.alarms.policy import AlarmPolicy
from appliance.twin.scope import out_of_scope
from appliance.twin.stay import Stay
from drivers.clinical.errors import InputError
from drivers.clinical.phase import Setting
from drivers.recordings.case import Case
from models.features.theatre import SLOT_S, TheatreWindow
from models.features.window import STEP_S, Window
from models.runtime.forecast import RISKS, THEATRE_RISKS, Forecast
from ops.predict_playback import Playback
from ops.predict_table import Row

BATCH = 128
MOST_POINTS_IN_A_GAP = 1_000_000

W = TypeVar("W")
W_contra = TypeVar("W_contra", contravariant=True)
T = TypeVar("T")


class Model(Protocol[W_contra]):
    @property
    def version(self) -> str: ...
    def predict(self, windows: Sequence[W_contra], explain: bool = ...) -> list[Forecast]: ...


@dataclass(frozen=True)
class Kind(Generic[W]):
    """Where a model works, what it answers, and how a stay gives its window at the end of a step."""

    setting: Setting
    risks: tuple[str, ...]
    step_s: int
    window: Callable[[Stay, float], W]


DETER: Kind[Window] = Kind(Setting.ICU, RISKS, STEP_S, lambda stay, at: stay.history.window(at))
THEATRE: Kind[TheatreWindow] = Kind(
    Setting.THEATRE, THEATRE_RISKS, SLOT_S, lambda stay, at: stay.theatre.window(at)
)


def predict(
    cases: Iterable[Case], kind: Kind[W], model: Model[W], every_s: int, policy: AlarmPolicy
) -> Iterator[Row]:
    """A row at each multiple of `every_s`, from each case's first row to its last."""

    def asked() -> Iterator[tuple[tuple[str | None, int], W | str]]:
        for case in cases:
            playback = Playback(case, kind.setting, policy)
            start = ceil(round(case.span[0] if case.span else playback.first, 3) / every_s) * every_s
            for t_s, question in questions(playback, kind, start, every_s):
                yield (case.name, round(t_s)), question

    for (name, t_s), forecast in answers(asked(), lambda windows: model.predict(windows, explain=False)):
        yield Row(name, t_s, forecast)


def questions(
    playback: Playback, kind: Kind[W], start: float, every_s: int
) -> Iterator[tuple[float, W | str]]:
    """Each time from `start`, with the latest step's window or the reason for making no forecast.

    While the caller holds one, `playback` stands at its time.
    """
    stay, policy = playback.stay, playback.policy
    step_end = -1.0
    question: W | str = ""
    for t_s in (start + number * every_s for number in count()):
        if (latest := playback.elapsed(t_s) // kind.step_s * kind.step_s) != step_end:
            step_end = latest
            playback.reach(playback.origin + step_end)
            question = out_of_scope(stay, policy) or kind.window(stay, step_end)
        if not playback.reach(t_s):
            return
        upcoming = playback.upcoming.t_s if playback.upcoming else playback.end
        if upcoming - t_s > MOST_POINTS_IN_A_GAP * every_s:
            raise InputError(
                f"t_s {upcoming:.15g}: the gap before it would take over {MOST_POINTS_IN_A_GAP:,} rows; "
                "is that time wrong?"
            )
        yield t_s, out_of_scope(stay, policy) or question


def answers(
    asked: Iterable[tuple[T, W | str]], model: Callable[[list[W]], list[Forecast]]
) -> Iterator[tuple[T, Forecast]]:
    """In order, a batch at a time. A window that several times share is scored once."""
    remaining = iter(asked)
    while batch := list(islice(remaining, BATCH)):
        windows = {id(question): question for _, question in batch if not isinstance(question, str)}
        forecasts = dict(zip(windows, model(list(windows.values())), strict=True))
        for label, question in batch:
            yield (
                label,
                Forecast(abstained=question) if isinstance(question, str) else forecasts[id(question)],
            )
