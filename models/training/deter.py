"""Train DETER on the eICU demo, export it to ONNX and measure the exported file on held-out patients."""

import argparse
import hashlib
import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from drivers.clinical.errors import InputError
from drivers.recordings.eicu import read_people, read_stays
from models.features.tensors import Stack
from models.runtime.deter import HEART_RATE_STEPS, WEIGHTS, Deter
from models.training.examples import Examples, Split, examples_of, join, split_of
from models.training.figures import measure


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def load(folder: Path) -> dict[Split, Examples]:
    total = len(read_people(folder))
    parts: dict[Split, list[Examples]] = {split: [] for split in Split}
    for count, stay in enumerate(read_stays(folder), start=1):
        parts[split_of(stay.person)].append(examples_of(stay))
        if count % 200 == 0 or count == total:
            say(f"read {count} of {total} stays")
    return {split: join(examples) for split, examples in parts.items()}


def conditions(full: Stack) -> dict[str, Stack]:
    """The held-out windows as recorded, and as poorer feeds would give them."""
    no_record = np.full_like(full.slow, np.nan)
    short = full.vitals.copy()
    short[..., :-HEART_RATE_STEPS] = np.nan
    return {
        "all inputs": full,
        "vitals only": Stack(full.vitals, no_record),
        "30 minutes of vitals only": Stack(short, no_record),
    }


def train(examples: dict[Split, Examples], weights: Path, seed: int, updates: int) -> None:
    """Write `weights` and, beside it, the record of its hash, its making and its figures."""
    from models.training.fit import export, fit  # PyTorch is needed from here on.

    forecaster = fit(examples[Split.TRAIN], examples[Split.VALIDATION], seed, updates, say)
    model = export(forecaster, examples[Split.TRAIN])
    record = {
        "sha256": hashlib.sha256(model).hexdigest(),
        "seed": seed,
        "updates_at_most": updates,
        "parameters": sum(parameter.numel() for parameter in forecaster.parameters()),
        "people": {split: len(set(part.person)) for split, part in examples.items()},
        "windows": {split: len(part.person) for split, part in examples.items()},
    }
    weights.write_bytes(model)
    weights.with_suffix(".json").write_text(json.dumps(record))

    deter, test = Deter(weights), examples[Split.TEST]
    held_out = {}
    for condition, stacked in conditions(test.stacked).items():
        figures = measure(deter.score(stacked), test, seed)
        held_out[condition] = {name: row._asdict() for name, row in figures.items()}
        for name, row in figures.items():
            say(f"{condition}: {name}: AUROC {row.auroc:.3f}, AUPRC {row.auprc:.3f}")
    weights.with_suffix(".json").write_text(json.dumps(record | {"held_out": held_out}, indent=1) + "\n")
    say(f"wrote {deter.version} to {weights}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m models.training.deter", description=__doc__)
    data = os.environ.get("VIGIL_DATA", "../shared/data")
    parser.add_argument("--data", type=Path, default=data, help="holds icu/eicu_demo (default: $VIGIL_DATA)")
    parser.add_argument("--out", type=Path, default=WEIGHTS, help="ONNX file (default: the shipped one)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--updates", type=int, default=1000, help="stop here if not stopped early")
    options = parser.parse_args()
    try:
        if options.updates < 1 or options.seed < 0:
            raise InputError("--updates must be at least 1, and --seed at least 0")
        if not options.out.parent.is_dir():
            raise InputError(f"{options.out.parent}: no such folder")
        if find_spec("torch") is None:
            raise InputError(
                "training needs PyTorch: install the `train` extra, in an environment of its own"
            )
        train(load(options.data / "icu" / "eicu_demo"), options.out, options.seed, options.updates)
    except InputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
