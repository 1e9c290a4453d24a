"""Tiny trainings, exported and loaded. They need the `train` extra: run `make test-train`."""

import json

import numpy as np
import pytest
import torch

from drivers.recordings.open import open_recording
from models.runtime.deter import Deter
from models.runtime.deter_weights import read_weights
from models.runtime.forecast import RISKS
from models.runtime.locate import SHIPPED
from models.runtime.session import open_session
from models.training.deter import Effort, train_on
from models.training.examples import examples_of, join
from models.training.fit import export, fit_network
from models.training.pool import pool_of
from models.training.trees import export_trees, fit_trees
from ops.commands.main import run
from tests.models.patients import window, write_site


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    site = write_site(tmp_path_factory.mktemp("site") / "site.csv", cases=160)
    return join([examples_of(case, case.name) for case in open_recording(site).cases])


def test_a_tiny_training_learns_and_its_weights_load(examples, tmp_path):
    train_on(examples, tmp_path, 0, Effort(updates=15, rounds=10), print)
    held_out = json.loads((tmp_path / "deter.json").read_text())["held_out"]
    for part in ("ensemble", "Transformer alone", "trees alone", "baseline"):
        assert held_out[part]["deterioration_6h"]["auroc"] > 0.9
    (forecast,) = Deter(tmp_path).predict([window(drift=1)])
    assert tuple(forecast.risks) == tuple(forecast.intervals) == tuple(forecast.drivers) == RISKS


def test_exports_answer_as_their_models_do_and_repeat_from_a_seed(examples):
    pool = pool_of(examples, 0)
    rows = np.arange(len(pool.person))
    inputs = {"steps": pool.steps[:50].astype(np.float32), "context": pool.context[:50]}

    network, again = (fit_network(pool, rows, 1, 5) for _ in range(2))
    expected, repeated = (each(*map(torch.from_numpy, inputs.values())).detach() for each in (network, again))
    assert torch.equal(expected, repeated)
    np.testing.assert_allclose(open_session(export(network, pool)).run(None, inputs)[0], expected, atol=1e-4)

    boosters = fit_trees(pool, rows, 1, 10)
    assert export_trees(boosters) == export_trees(fit_trees(pool, rows, 1, 10))
    (logits,) = open_session(export_trees(boosters)).run(None, {"context": pool.context})
    assert logits[:, 0].std() > 0
    np.testing.assert_allclose(logits[:, 0], boosters[0].predict(pool.context, raw_score=True), atol=1e-4)


def test_fine_tuning_moves_the_networks_and_keeps_what_they_knew(tmp_path):
    site, out = write_site(tmp_path / "site.csv"), tmp_path / "tuned"
    assert run(["model", "train", "--fine-tune", str(site), "--out", str(out)]) == 0
    assert not set(read_weights(out).networks) & set(read_weights(SHIPPED).networks)
    steady, low = Deter(out).predict([window(), window(drift=1)])
    assert steady.risks["hypotension_6h"] < low.risks["hypotension_6h"]
