"""The shape of a site's configuration. docs/configuration.md describes each key."""

from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from appliance.alarms.policy import AlarmPolicy
from appliance.config.strict import Strict
from drivers.clinical.phase import Setting
from drivers.transports.settings import AnyCase, FeedSettings, Name
from models.language.catalogue import DEFAULT


class Bed(Strict):
    name: Name
    setting: Annotated[Setting, AnyCase]
    aliases: tuple[Name, ...] = ()


class LanguageConfig(Strict):
    enabled: bool = True
    model: str = DEFAULT
    threads: int | None = Field(default=None, ge=1, le=256)
    deadline_ms: int | None = Field(default=None, ge=1)


class StorageConfig(Strict):
    keep_readings_days: PositiveFloat = 7


class Config(AlarmPolicy):
    """The alarm policy's tables are part of it, so that a site overrides them in the same file."""

    simulated: bool = False
    beds: list[Bed] = Field(default=[], max_length=1000)
    feeds: list[FeedSettings] = Field(default=[], max_length=1000)
    language_model: LanguageConfig = LanguageConfig()
    storage: StorageConfig = StorageConfig()

    @cached_property
    def silence_s(self) -> dict[str, float]:
        """The feeds that have a silence limit of their own."""
        return {feed.label: feed.silence_s for feed in self.feeds if feed.silence_s}

    def bed_named(self, *names: str) -> Bed | None:
        """The bed that the first known name, or alias, stands for."""
        return next(filter(None, (self._beds_by_name.get(name.strip().casefold()) for name in names)), None)

    @cached_property
    def _beds_by_name(self) -> dict[str, Bed]:
        return {name.casefold(): bed for bed in self.beds for name in (bed.name, *bed.aliases)}

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        taken: set[str] = set()
        labels = [feed.label for feed in self.feeds]
        for number, bed in enumerate(self.beds, 1):
            names = {name.casefold() for name in (bed.name, *bed.aliases)}
            if names & taken:
                raise ValueError(f"beds[{number}]: there is already a bed {min(names & taken)!r}")
            taken |= names
        for number, feed in enumerate(self.feeds, 1):
            if feed.bed is not None and feed.bed.casefold() not in taken:
                raise ValueError(f"feeds[{number}].bed: there is no bed {feed.bed!r}")
            if labels.index(feed.label) != number - 1:
                raise ValueError(f"feeds[{number}]: there is already a feed {feed.label!r}; give each a name")
        return self
