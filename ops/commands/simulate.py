"""`vigil simulate`."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from drivers.clinical.errors import InputError
from drivers.clinical.reading import Report
from drivers.recordings.case import Case
from drivers.simulators.playback import paced, reports
from drivers.simulators.sender import Sender
from ops.commands.common import JsonOption, StateOption, emit, note, say
from ops.commands.decode import Protocol

app = typer.Typer()

_DEFAULT_ADDRESS = {Protocol.HL7: "127.0.0.1:2575", Protocol.MQTT: "127.0.0.1:1883"}
_PROGRESS_S = 10.0
_NONIN_FORMATS = (2, 7, 8)
_TO_HELP = (
    "Where to send. Default: 127.0.0.1:2575, or port 1883 for mqtt. For a serial protocol, a path to link "
    "to the port. For philips-intellivue over UDP, the address to listen on."
)


@dataclass(slots=True)
class _Sent:
    messages: int = 0
    readings: int = 0
    patient_seconds: float = 0.0

    def __str__(self) -> str:
        return f"{self.messages} messages, {self.readings} readings, {self.patient_seconds:.0f} s recorded"


@app.command()
def simulate(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A recording, or an eICU folder with --case.")],
    to: Annotated[str | None, typer.Option(metavar="HOST:PORT|PATH", help=_TO_HELP)] = None,
    protocol: Annotated[Protocol, typer.Option(case_sensitive=False, help="What to speak.")] = Protocol.HL7,
    bed: Annotated[str | None, typer.Option(metavar="B", help="The bed named in each message.")] = None,
    patient: Annotated[
        str | None, typer.Option(metavar="ID", help="Default: SIM- and the case's name.")
    ] = None,
    case: Annotated[str | None, typer.Option(metavar="C", help="Which case, if there are several.")] = None,
    speed: Annotated[float, typer.Option(metavar="N", help="Times real time; 0 is as fast as accepted.")] = 1,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="Stop after this patient time.")] = None,
    topic: Annotated[
        str | None, typer.Option(metavar="T", help="For mqtt. Default: vigil/BED/vitals.")
    ] = None,
    form: Annotated[
        str, typer.Option(metavar="F", help="For mqtt: flat, fhir, vscapture or senml.")
    ] = "flat",
    nonin_format: Annotated[int, typer.Option(metavar="N", help="For nonin: 2, 7 or 8.")] = 2,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a recording as a monitor would send it, marked as simulated."""
    for option, value in (("--speed", speed), ("--seconds", seconds or 0)):
        if not 0 <= value < math.inf:
            raise InputError(f"{option} must be 0 or more, not {value:g}")
    if nonin_format not in _NONIN_FORMATS:
        raise InputError(f"--nonin-format must be 2, 7 or 8, not {nonin_format}")
    device = _device(protocol, to, topic or f"vigil/{bed or 'simulator'}/vitals", form, nonin_format)
    chosen = _one_case(file, case)
    patient = patient or f"SIM-{chosen.name or file.stem}"
    timed = reports(chosen.moments, start=int(time.time()), bed=bed, patient=patient, seconds=seconds)
    sent = asyncio.run(_play(device, to, timed, speed))
    if as_json:
        emit({"case": chosen.name, "patient": patient, **asdict(sent)})
    else:
        say(f"Sent {sent}.")


def _device(protocol: Protocol, to: str | None, topic: str, form: str, nonin_format: int) -> Sender:
    from drivers.simulators import hl7, mqtt
    from drivers.simulators.devices import SIMULATORS
    from drivers.simulators.streamers import NoninOximeter
    from drivers.simulators.wires import DatagramPort

    if protocol in _DEFAULT_ADDRESS:
        address = _address(to or _DEFAULT_ADDRESS[protocol])
        return hl7.Hl7Sender(*address) if protocol is Protocol.HL7 else mqtt.MqttSender(*address, topic, form)
    if to is None or _is_path(to):
        return NoninOximeter(nonin_format) if protocol is Protocol.NONIN else SIMULATORS[protocol]()
    if protocol is not Protocol.INTELLIVUE:
        raise InputError(f"--to {to}: {protocol} is a serial protocol, so give a path for its port")
    return SIMULATORS[protocol](DatagramPort(*_address(to)))


def _is_path(to: str) -> bool:
    return "/" in to or ":" not in to


def _address(to: str) -> tuple[str, int]:
    from drivers.transports.settings import Address

    try:
        return Address.parse(to)
    except ValueError:
        raise InputError(f"--to {to}: expected HOST:PORT, such as 127.0.0.1:2575") from None


def _one_case(file: Path, name: str | None) -> Case:
    from drivers.recordings.open import describe_cases, open_recording

    recording = open_recording(file, name)
    case, *others = recording.cases
    if others:
        raise InputError(f"{file}: choose one case with --case; {describe_cases(recording)}")
    if recording.unknown_columns:
        note(f"Unknown columns, not sent: {', '.join(recording.unknown_columns)}")
    return case


@asynccontextmanager
async def _opened(device: Sender, to: str | None) -> AsyncIterator[None]:
    """Open a device. A bedside one is then linked to `to`, if that is a path, and waits to be asked."""
    from drivers.simulators.device import Device

    await device.open()
    try:
        with ExitStack() as links:
            if isinstance(device, Device):
                if to is not None and _is_path(to):
                    _link(Path(to), device.port)
                    links.callback(Path(to).unlink, missing_ok=True)
                note(
                    f"No patient or bed is sent, and only these signals: {', '.join(sorted(device.carried))}"
                )
                note(f"Waiting for a feed on {to or device.port}")
                await device.asked()
            yield
    finally:
        await device.close()


def _link(link: Path, port: str) -> None:
    try:
        link.symlink_to(port)
    except OSError as error:
        raise InputError(f"--to {link}: {error.strerror}") from None


async def _play(device: Sender, to: str | None, timed: Iterable[Report], speed: float) -> _Sent:
    sent = _Sent()
    first = None
    async with _opened(device, to):
        noted = time.monotonic()
        async for report in paced(timed, speed):
            await device.send(report)
            first = first or report.device_time
            sent.messages += 1
            sent.readings += len(report.readings)
            sent.patient_seconds = round((report.device_time or 0) - (first or 0), 6)
            if time.monotonic() - noted > _PROGRESS_S:
                noted = time.monotonic()
                note(f"{sent} so far")
    return sent
