"""Adapts the shipped DETER to a site's recordings. Only fine-tuning needs PyTorch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from drivers.clinical.errors import Refused
from drivers.recordings.open import open_recording
from models.runtime.deter_weights import FOLDS, Weights, read_weights, write_weights
from models.runtime.ensemble import Ensemble
from models.runtime.locate import SHIPPED
from models.training.calibration import (
    FEWEST_PEOPLE,
    calibratable,
    calibrate,
    folds_of,
    held_out_parts,
    held_out_risks,
)
from models.training.examples import Examples, examples_of, join
from models.training.figures import measure
from models.training.pool import pool_of

Say = Callable[[str], None]

_MOST_UPDATES = 400
_WINDOWS_PER_UPDATE = 100  # About one pass over a small recording, which more would learn by heart.


def adapt(file: Path, out: Path, seed: int, say: Say, *, fine_tune: bool) -> None:
    """Each case counts as one person, and no member or calibration is judged on a case that it saw."""
    shipped = read_weights(SHIPPED)
    examples = _read(file, say)
    scored = examples.only_scored()
    logits = held_out_parts(Ensemble(shipped.networks, shipped.trees), scored).mean(axis=0)
    before = measure(held_out_risks(logits, scored, shipped.calibration), scored, seed)

    networks = shipped.networks
    if fine_tune:
        networks = _fine_tuned(networks, examples, seed, say)
        logits = held_out_parts(Ensemble(networks, shipped.trees), scored).mean(axis=0)
    weights = Weights(networks, shipped.trees, calibrate(logits, scored, shipped.calibration))
    after = measure(held_out_risks(logits, scored, weights.calibration), scored, seed)

    recalibrated = calibratable(scored)
    for name, new in after.items():
        old = before[name]
        say(
            f"{name}: AUROC {old.auroc:.3f} to {new.auroc:.3f}, "
            f"calibration error {old.calibration_error:.3f} to {new.calibration_error:.3f}"
            + ("" if name in recalibrated else " (too few cases to recalibrate)")
        )
    if worse := [
        name for name in recalibrated if after[name].calibration_error > before[name].calibration_error
    ]:
        say(f"warning: calibration is worse for {', '.join(worse)}; gather more cases before installing")
    facts = {
        "adapted_from": shipped.version,
        "fine_tuned": fine_tune,
        "recalibrated": recalibrated,
        "seed": seed,
        "people": len(set(examples.person)),
        "held_out": {
            title: {name: row._asdict() for name, row in figures.items()}
            for title, figures in (("before", before), ("ensemble", after))
        },
    }
    write_weights(out, weights, facts)
    say(f"wrote {weights.version} to {out}")


def _read(file: Path, say: Say) -> Examples:
    recording = open_recording(file)
    if recording.unknown_columns:
        say(f"{file}: columns not understood: {', '.join(recording.unknown_columns)}")
    parts = []
    for count, case in enumerate(recording.cases, start=1):
        parts.append(examples_of(case, case.name or ""))
        if count % 50 == 0:
            say(f"read {count} cases")
    if not parts or not calibratable(examples := join(parts)):
        raise Refused(
            f"{file}: too few events to adapt to: it needs {FEWEST_PEOPLE} adult cases with hypotension "
            "or new support after their fourth hour"
        )
    return examples


def _fine_tuned(networks: list[bytes], examples: Examples, seed: int, say: Say) -> list[bytes]:
    from models.training.fit import export, fit_network

    pool = pool_of(examples, seed)
    folds = folds_of(pool.person)
    if len(set(folds)) == 1:
        raise Refused("too few cases to fine-tune on: they all fall in one fold")
    tuned = []
    for fold, network in enumerate(networks):
        say(f"member {fold + 1} of {FOLDS}: fine-tuning the Transformer")
        rows = np.flatnonzero(folds != fold)
        updates = min(_MOST_UPDATES, 1 + len(rows) // _WINDOWS_PER_UPDATE)
        tuned.append(export(fit_network(pool, rows, seed * FOLDS + fold, updates, network), pool))
    return tuned
