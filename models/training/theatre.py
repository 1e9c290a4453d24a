"""Train the theatre forecast on VitalDB, export it to ONNX and measure the exported file out of fold."""

import hashlib
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet

from drivers.clinical.errors import InputError
from drivers.recordings.table import read_recording
from models.runtime.theatre import FILE, Theatre
from models.training.theatre_examples import Feed, course_of, feed_of, join, training_points
from models.training.theatre_figures import measure, measure_raw

FOLDS = 5
MEMBERS_A_FOLD = 3
UPDATES = 6000


def train(data: Path, out: Path, seed: int, say: Callable[[str], None], updates: int = UPDATES) -> None:
    """Write the weights and the record of their hash, folds and figures into the folder `out`."""
    from models.training.theatre_fit import export, fit  # PyTorch is needed from here on.

    folder = data / "theatre"
    subject_of = _subjects(folder / "cases.parquet")
    random = np.random.default_rng(seed)
    parts = {}
    for case, feed in _feeds(folder / "numerics_10s.parquet", say):
        if case not in subject_of:
            raise InputError(f"{folder / 'cases.parquet'}: case {case} is not listed")
        parts[case] = training_points(feed, course_of(feed), random)
    fold_of = {case: subject_of[case] % FOLDS for case in parts}
    if len(set(fold_of.values())) < FOLDS:
        raise InputError(f"{folder}: too few patients for {FOLDS} folds")

    fold_of_point = np.repeat(list(fold_of.values()), [len(part.pressure) for part in parts.values()])
    fold_of_member = [fold for fold in range(FOLDS) for _ in range(MEMBERS_A_FOLD)]
    rows = [np.flatnonzero(fold_of_point != fold) for fold in fold_of_member]
    model = export(fit(join(list(parts.values())), rows, seed, updates, say))
    record = {
        "sha256": hashlib.sha256(model).hexdigest(),
        "seed": seed,
        "updates": updates,
        "patients": len({subject_of[case] for case in parts}),
        "training_points": len(fold_of_point),
        "fold_of_member": fold_of_member,
        "held_out_cases": [
            " ".join(case for case in parts if fold_of[case] == fold) for fold in range(FOLDS)
        ],
    }
    out.mkdir(parents=True, exist_ok=True)
    (out / FILE).write_bytes(model)
    _write(out, record)

    theatre = Theatre(out)
    say("scoring each case with the members that did not train on it")
    cases = (
        (case, subject_of[case], fold_of[case], feed)
        for case, feed in _feeds(folder / "numerics_10s.parquet", say)
    )
    record["held_out"] = measure(theatre, cases, seed, say)
    if (raw := folder / "raw_case_1s.parquet").exists():
        record["raw"] = {case: measure_raw(theatre, case, feed) for case, feed in _feeds(raw, say)}
    _write(out, record)
    say(f"wrote {theatre.version} to {out}")


def _subjects(path: Path) -> dict[str, int]:
    try:
        table = pyarrow.parquet.read_table(path, columns=["caseid", "subjectid"]).to_pydict()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read `caseid` and `subjectid` from it") from error
    return dict(zip(map(str, table["caseid"]), table["subjectid"], strict=True))


def _feeds(path: Path, say: Callable[[str], None]) -> Iterator[tuple[str, Feed]]:
    cases = list(read_recording(path).cases)
    for count, case in enumerate(cases, start=1):
        if feed := feed_of(case):
            yield str(case.name), feed
        if count % 100 == 0 or count == len(cases):
            say(f"{path.name}: {count} of {len(cases)} cases")


def _write(out: Path, record: dict[str, object]) -> None:
    (out / FILE).with_suffix(".json").write_text(json.dumps(record, indent=1) + "\n")
