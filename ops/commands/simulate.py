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
_TO_HELP = (
    "Where to send. Default: 127.0.0.1:2575, or port 1883 for mqtt. For ge-s5, a path to link to the port."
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
    to: Annotated[str | None, typer.Option(metavar="HOST:PORT", help=_TO_HELP)] = None,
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
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a recording as a monitor would send it, marked as simulated."""
    for option, value in (("--speed", speed), ("--seconds", seconds or 0)):
        if not 0 <= value < math.inf:
            raise InputError(f"{option} must be 0 or more, not {value:g}")
    device = _device(protocol, to, topic or f"vigil/{bed or 'simulator'}/vitals")
    chosen = _one_case(file, case)
    patient = patient or f"SIM-{chosen.name or file.stem}"
    timed = reports(chosen.moments, start=int(time.time()), bed=bed, patient=patient, seconds=seconds)
    sent = asyncio.run(_play(device, to, timed, speed))
    if as_json:
        emit({"case": chosen.name, "patient": patient, **asdict(sent)})
    else:
        say(f"Sent {sent}.")


def _device(protocol: Protocol, to: str | None, topic: str) -> Sender:
    from drivers.simulators import ge_s5, hl7, mqtt

    if protocol is Protocol.GE_S5:
        if to is not None and ":" in to and "/" not in to:
            raise InputError(f"--to {to}: ge-s5 is a serial protocol, so give a path for its port")
        return ge_s5.GeS5Monitor()
    host, _, port = (to or _DEFAULT_ADDRESS[protocol]).rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 65536):
        raise InputError(f"--to {to}: expected HOST:PORT, such as 127.0.0.1:2575")
    address = host.strip("[]"), int(port)
    return hl7.Hl7Sender(*address) if protocol is Protocol.HL7 else mqtt.MqttSender(*address, topic)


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
    """Open a device. A serial monitor is then linked to `to`, and waits to be asked."""
    from drivers.simulators.ge_s5 import CARRIED, GeS5Monitor

    await device.open()
    try:
        with ExitStack() as links:
            if isinstance(device, GeS5Monitor):
                if to is not None:
                    _link(Path(to), device.port)
                    links.callback(Path(to).unlink, missing_ok=True)
                note(f"S/5 carries no patient or bed, and only these signals: {', '.join(sorted(CARRIED))}")
                note(f"Waiting for a request on {to or device.port}")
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
