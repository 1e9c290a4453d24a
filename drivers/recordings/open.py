"""Opening any recording that a command may be given."""

from dataclasses import replace
from pathlib import Path

from drivers.clinical.errors import InputError
from drivers.recordings.case import Recording
from drivers.recordings.eicu import read_stay
from drivers.recordings.table import read_recording

_CASES_NAMED = 5
_MAX_STAY_DIGITS = 18


def open_recording(path: Path, case: str | None = None) -> Recording:
    """A table, a .vital file, or one stay from an eICU folder. With `case`, it holds that case alone."""
    if path.is_dir():
        if case is None or not (case.isascii() and case.isdigit() and len(case) <= _MAX_STAY_DIGITS):
            raise InputError(f"{path}: a folder is read as eICU tables, and needs a stay's number in --case")
        return Recording(cases=[read_stay(path, int(case))])
    recording = read_recording(path)
    if case is None:
        return recording
    chosen = [each for each in recording.cases if each.name == case]
    if not chosen:
        raise InputError(f"{path}: no case is called {case!r}; {describe_cases(recording)}")
    return replace(recording, cases=chosen)


def describe_cases(recording: Recording) -> str:
    """Which cases there are, to end a message with."""
    names = [case.name for case in recording.cases if case.name is not None]
    if not names:
        return "the file names no cases"
    more = f" and {len(names) - _CASES_NAMED} more" if len(names) > _CASES_NAMED else ""
    return f"it has {', '.join(name[:40] for name in names[:_CASES_NAMED])}{more}"
