"""One `[[feeds]]` table of a site's configuration. docs/configuration.md describes each key."""

import re
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    SecretStr,
    model_validator,
)

from drivers.clinical.site_map import Target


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
AnyCase = BeforeValidator(_lower)

_LINE = ("baud", "parity")
_BROKER = ("topic", "tls", "ca_file", "cert_file", "key_file", "username", "password", "websocket_path")

# For each protocol: its ways in, and the keys that it takes beyond those of every feed.
PROTOCOLS = {
    "hl7": (("listen", "connect"), ("ack", "dialect")),
    "mqtt": (("connect",), _BROKER),
    "ge-s5": (("port",), _LINE),
    "philips-intellivue": (("port", "connect"), _LINE),
    "draeger-medibus": (("port",), _LINE),
    "bis": (("port",), _LINE),
    "masimo": (("port",), _LINE),
    "nonin": (("port",), _LINE),
}


class FeedSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    protocol: Annotated[str, AnyCase]
    name: Name | None = None
    listen: AddressText | None = None
    connect: AddressText | None = None
    port: str | None = None
    bed: Name | None = None
    silence_s: PositiveFloat | None = None
    listen_only: bool = False
    map: dict[Annotated[str, AnyCase], Target] = Field(default={}, max_length=1000)

    baud: int | None = Field(default=None, ge=300, le=1_000_000)
    parity: Annotated[Literal["none", "even", "odd"], AnyCase] | None = None

    ack: Annotated[Literal["aa", "ca", "none"], AnyCase] = "aa"
    dialect: Annotated[Literal["mindray-legacy"], AnyCase] | None = None

    topic: str = Field(default="#", min_length=1)
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password: SecretStr | None = None
    websocket_path: str | None = None

    @property
    def label(self) -> str:
        return self.name or f"{self.protocol} {self.listen or self.connect or self.port}"

    @model_validator(mode="after")
    def _suits_its_protocol(self) -> Self:
        if self.protocol not in PROTOCOLS:
            raise ValueError(f"protocol {self.protocol!r} is not one of {', '.join(PROTOCOLS)}")
        ways, own_keys = PROTOCOLS[self.protocol]
        given = [way for way in ("listen", "connect", "port") if getattr(self, way)]
        if len(given) != 1 or given[0] not in ways:
            raise ValueError(f"{self.protocol} needs {' or '.join(ways)}, and no other way in")
        if self.bed is None and "port" in ways:
            raise ValueError(f"{self.protocol} does not say which bed it is, so it needs bed")
        others = {key for _, keys in PROTOCOLS.values() for key in keys} - set(own_keys)
        if misplaced := others & self.model_fields_set:
            raise ValueError(f"{self.protocol} takes no {min(misplaced)}")
        if not self.tls and (self.ca_file or self.cert_file or self.key_file):
            raise ValueError("certificates are used only with tls = true")
        if self.listen_only and self.connect and "port" in ways:
            raise ValueError(
                f"over the network, {self.protocol} sends nothing unless asked: remove listen_only"
            )
        if self.password and not self.username:
            raise ValueError("password needs username")
        return self
