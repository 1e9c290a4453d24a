"""Trains DETER's members on the eICU demo, and measures the exported files by cross-validation."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivers.clinical.errors import Refused
from drivers.recordings.eicu import read_people, read_stays
from models.features.tensors import Floats, encode
from models.runtime.abstention import answered
from models.runtime.deter_weights import FOLDS, Weights, write_weights
from models.runtime.ensemble import Ensemble
from models.runtime.forecast import RISKS
from models.training.calibration import calibrate, folds_of, held_out_parts, held_out_risks
from models.training.examples import Examples, examples_of, join
from models.training.feeds import CONDITIONS
from models.training.figures import Figures, measure
from models.training.fit import export, fit_network
from models.training.pool import pool_of
from models.training.trees import baseline, export_trees, fit_trees

Say = Callable[[str], None]

_HEADLINE = ("deterioration_6h", "deterioration_24h")
_COMPARED = (*_HEADLINE, "escalation_6h", "death_24h")


class Effort(NamedTuple):
    """For each member: the network's updates, and the trees for each risk."""

    updates: int = 800
    rounds: int = 250


def train(data: Path, out: Path, seed: int, say: Say) -> None:
    """`data` holds icu/eicu_demo. `out` gets the weights, and their figures in `deter.json`."""
    train_on(read_examples(data / "icu" / "eicu_demo", say), out, seed, Effort(), say)


def read_examples(folder: Path, say: Say) -> Examples:
    total = len(read_people(folder))
    parts = []
    for count, stay in enumerate(read_stays(folder), start=1):
        parts.append(examples_of(stay.case, stay.person, stay))
        if count % 200 == 0 or count == total:
            say(f"read {count} of {total} stays")
    return join(parts)


def train_on(examples: Examples, out: Path, seed: int, effort: Effort, say: Say) -> None:
    if len(set(folds_of(examples.person))) < FOLDS:
        raise Refused(f"too few people to train on: they do not fill {FOLDS} folds")
    networks, trees = _fit_members(examples, seed, effort, say)
    ensemble = Ensemble(networks, trees)
    scored = examples.only_scored()
    parts = held_out_parts(ensemble, scored)
    weights = Weights(networks, trees, calibrate(parts.mean(axis=0), scored))
    facts = {
        "seed": seed,
        **effort._asdict(),
        "people": len(set(examples.person)),
        "windows": len(examples.person),
    }
    write_weights(out, weights, facts)
    say(f"wrote {weights.version} to {out}; measuring it")

    held_out = {}

    def report(title: str, figures: dict[str, Figures]) -> None:
        held_out[title] = {name: row._asdict() for name, row in figures.items()}
        write_weights(out, weights, facts | {"held_out": held_out})
        areas = (f"{name} {figures[name].auroc:.3f}" for name in _HEADLINE if name in figures)
        say(f"{title}: AUROC {', '.join(areas)}")

    report("ensemble", measure(held_out_risks(parts.mean(axis=0), scored, weights.calibration), scored, seed))
    for title, logits in zip(("Transformer alone", "trees alone"), parts, strict=True):
        risks = held_out_risks(logits, scored, calibrate(logits, scored))
        report(title, measure(risks, scored, seed, _COMPARED))
    report("baseline", measure(_baseline_risks(scored), scored, seed, _COMPARED))
    for title, degrade in CONDITIONS.items():
        stacked = degrade(scored.stacked, np.random.default_rng(seed))
        poorer = scored._replace(vitals=stacked.vitals, slow=stacked.slow).take(answered(stacked))
        risks = held_out_risks(held_out_parts(ensemble, poorer).mean(axis=0), poorer, weights.calibration)
        report(title, measure(risks, poorer, seed, _HEADLINE))


def _fit_members(examples: Examples, seed: int, effort: Effort, say: Say) -> tuple[list[bytes], list[bytes]]:
    say(f"encoding {len(examples.person):,} windows")
    pool = pool_of(examples, seed)
    folds = folds_of(pool.person)
    networks, trees = [], []
    for fold in range(FOLDS):
        rows, own_seed = np.flatnonzero(folds != fold), seed * FOLDS + fold
        say(f"training member {fold + 1} of {FOLDS}")
        with ThreadPoolExecutor(1) as beside:  # A thread each, so that no result depends on the core count.
            boosters = beside.submit(fit_trees, pool, rows, own_seed, effort.rounds)
            networks.append(export(fit_network(pool, rows, own_seed, effort.updates), pool))
            trees.append(export_trees(boosters.result()))
    return networks, trees


def _baseline_risks(examples: Examples) -> Floats:
    """Untuned trees on the same window statistics, laboratory values and folds."""
    batches = (slice(start, start + 256) for start in range(0, len(examples.person), 256))
    context = np.concatenate([encode(examples.stacked.take(rows)).context for rows in batches])
    folds = folds_of(examples.person)
    risks = np.full(examples.event.shape, np.nan, np.float32)

    def fill(column: int) -> None:
        for fold in range(FOLDS):
            seen, unseen = (examples.scored[:, column] & side for side in (folds != fold, folds == fold))
            if seen.any() and unseen.any():
                risks[unseen, column] = baseline(context[seen], examples.event[seen, column], context[unseen])

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(fill, map(RISKS.index, _COMPARED)))
    return risks
