"""`vigil audit`."""

import asyncio
from collections import deque
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from appliance.api import methods
from appliance.api.messages import Empty
from appliance.audit.checkpoint import MAX_BYTES, Checkpoint
from appliance.audit.reader import read_records
from appliance.audit.verify import Verdict, verify
from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError, Refused
from ops.commands.common import JsonOption, StateOption, emit, note, say
from ops.commands.connect import ask_core

app = typer.Typer()
audit = typer.Typer(help="Verify, list and checkpoint the audit.")
app.add_typer(audit, name="audit")


@audit.command("verify")
def verify_audit(
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A checkpoint kept elsewhere, to find a cut tail.")
    ] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check every record and signature. Needs no key, and changes nothing."""
    held = _read_checkpoint(checkpoint) if checkpoint else None
    verdict = _verify(StateDir.locate(state), held)
    if as_json:
        emit(asdict(verdict))
    elif verdict.ok:
        say(f"OK: {verdict.records} records, signed through record {verdict.signed_through}.")
        if held is None:
            note("Only a checkpoint kept elsewhere can show that the tail is whole: see --checkpoint.")
    else:
        say(f"FAILED: {_fault(verdict)}")
    raise typer.Exit(0 if verdict.ok else 1)


@audit.command("checkpoint")
def write_checkpoint(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write it. Keep it off this box.")],
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify the audit, then sign its present length and root."""
    located = StateDir.locate(state)
    verdict = _verify(located, None)
    if not verdict.ok:
        raise Refused(f"a damaged audit is not signed: {_fault(verdict)}")
    signed = asyncio.run(ask_core(located, methods.CHECKPOINT, Empty()))
    out.write_text(signed.text, encoding="utf-8")
    if as_json:
        emit({"ok": True, "records": signed.records, "first_bad": None, "file": str(out)})
    else:
        say(f"Wrote a checkpoint of {signed.records} records to {out}. Keep it off this box.")


@audit.command("list")
def list_records(
    last: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the last N.")] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what was recorded, when and by whom, with no patient content. JSON Lines with --json."""
    records = read_records(StateDir.locate(state).audit_db)
    for record in deque(records, last) if last else records:
        texts = {name: getattr(record, name) for name in ("time", "kind", "actor", "stay", "ref")}
        texts = {
            name: v.decode(errors="replace") if isinstance(v, bytes) else str(v) for name, v in texts.items()
        }
        if as_json:
            emit({"seq": record.seq, **texts})
        else:
            say("{:>7}  {time}  {kind:<22} {actor:<17} {stay:.8}".format(record.seq, **texts).rstrip())


def _verify(state: StateDir, held: Checkpoint | None) -> Verdict:
    try:
        return verify(read_records(state.audit_db), held)
    except Refused as error:
        return Verdict(False, 0, None, str(error), 0)


def _fault(verdict: Verdict) -> str:
    return (
        f"record {verdict.first_bad}: {verdict.reason}"
        if verdict.first_bad is not None
        else f"{verdict.reason}"
    )


def _read_checkpoint(path: Path) -> Checkpoint:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES)
    try:
        wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
        return Checkpoint.parse(data.decode("utf-16" if wide else "utf-8-sig", errors="replace"))
    except ValueError as error:
        raise InputError(f"{path}: not a checkpoint: {error}") from None
