"""The shape of a site's configuration. docs/configuration.md describes each key."""

import re
from functools import cached_property
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, PositiveFloat, model_validator

from appliance.alarms.policy import AlarmPolicy
from appliance.config.strict import Strict
from drivers.clinical.phase import Setting
from models.language.catalogue import DEFAULT


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: object) -> Self:
        match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([A-Za-z0-9._-]+)):([0-9]{1,5})", str(text).strip())
        if match is None or not 0 < int(match[3]) < 65536:
            raise ValueError(f'{text!r} is not an address like "127.0.0.1:2575"')
        return cls(match[1] or match[2], int(match[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _name(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("write a name in quotes")
    name = str(value).strip()
    if not (0 < len(name) <= 64 and name.isprintable()):
        raise ValueError("a name needs 1 to 64 printable characters")
    return name


AddressText = Annotated[Address, PlainValidator(Address.parse), PlainSerializer(str)]
Name = Annotated[str, BeforeValidator(_name)]

_WAYS = {"hl7": ("listen", "connect"), "mqtt": ("connect",), "ge-s5": ("port",)}


class Bed(Strict):
    name: Name
    setting: Annotated[Setting, BeforeValidator(_lower)]


class FeedConfig(Strict):
    protocol: Annotated[Literal["hl7", "mqtt", "ge-s5"], BeforeValidator(_lower)]
    name: Name | None = None
    listen: AddressText | None = None
    connect: AddressText | None = None
    port: str | None = None
    topic: str = Field(default="#", min_length=1)
    bed: Name | None = None
    silence_s: PositiveFloat | None = None

    @property
    def label(self) -> str:
        return self.name or f"{self.protocol} {self.listen or self.connect or self.port}"

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        given = [way for way in ("listen", "connect", "port") if getattr(self, way)]
        ways = _WAYS[self.protocol]
        if len(given) != 1 or given[0] not in ways:
            raise ValueError(f"{self.protocol} needs {' or '.join(ways)}, and no other way in")
        if self.port and self.bed is None:
            raise ValueError("a serial line does not say which bed it is, so it needs bed")
        if "topic" in self.model_fields_set and self.protocol != "mqtt":
            raise ValueError("topic is only for mqtt")
        return self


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
    feeds: list[FeedConfig] = Field(default=[], max_length=1000)
    language_model: LanguageConfig = LanguageConfig()
    storage: StorageConfig = StorageConfig()

    @cached_property
    def silence_s(self) -> dict[str, float]:
        """The feeds that have a silence limit of their own."""
        return {feed.label: feed.silence_s for feed in self.feeds if feed.silence_s}

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        beds = [bed.name.casefold() for bed in self.beds]
        labels = [feed.label for feed in self.feeds]
        for number, bed in enumerate(self.beds, 1):
            if beds.index(bed.name.casefold()) != number - 1:
                raise ValueError(f"beds[{number}].name: there is already a bed {bed.name!r}")
        for number, feed in enumerate(self.feeds, 1):
            if feed.bed is not None and feed.bed.casefold() not in beds:
                raise ValueError(f"feeds[{number}].bed: there is no bed {feed.bed!r}")
            if labels.index(feed.label) != number - 1:
                raise ValueError(f"feeds[{number}]: there is already a feed {feed.label!r}; give each a name")
        return self
