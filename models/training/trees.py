"""DETER's boosted trees and their ONNX form, and the plain trees that DETER is compared with."""

from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from models.features.tensors import Floats
from models.runtime.forecast import RISKS
from models.training.pool import Pool

_REPEATABLE = {"objective": "binary", "verbose": -1, "num_threads": 1, "force_col_wise": True}
_SETTINGS = _REPEATABLE | {
    "max_bin": 31,
    "learning_rate": 0.05,
    "num_leaves": 12,
    "min_data_in_leaf": 300,
    "feature_fraction": 0.15,
    "bagging_fraction": 0.3,
    "bagging_freq": 1,
    "lambda_l2": 50,
    "extra_trees": True,
    "feature_pre_filter": False,
}
# Risks with too few independent events for trees of their own. Calibration sets their level.
_BORROWED = {
    "deterioration_7d": "deterioration_72h",
    "escalation_6h": "escalation_24h",
    "death_6h": "death_24h",
}
_FITTED = [name for name in RISKS if name not in _BORROWED]


def fit_trees(pool: Pool, rows: NDArray[np.intp], seed: int, rounds: int) -> list[lightgbm.Booster]:
    settings = _SETTINGS | {"seed": seed}
    data = lightgbm.Dataset(pool.context[rows], params=settings).construct()
    boosters = []
    for column in map(RISKS.index, _FITTED):
        data.set_label(pool.event[rows, column])
        data.set_field("weight", pool.weight[rows] * pool.known[rows, column])
        boosters.append(lightgbm.train(settings, data, rounds))
    return boosters


def baseline(context: Floats, event: NDArray[np.bool_], unseen: Floats) -> Floats:
    """The risks that LightGBM with its default settings gives to `unseen`."""
    booster = lightgbm.train(_REPEATABLE, lightgbm.Dataset(context, event))
    return np.asarray(booster.predict(unseen, num_threads=1), np.float32)


def export_trees(boosters: list[lightgbm.Booster]) -> bytes:
    """One ONNX model from `context` to log-odds for each name in `RISKS`."""
    forest = _Forest()
    roots = [
        forest.add_tree(tree["tree_structure"], target)
        for target, booster in enumerate(boosters)
        for tree in booster.dump_model()["tree_info"]
    ]
    features, splits, true_ids, true_leaves, false_ids, false_leaves = zip(*forest.nodes, strict=True)
    targets, weights = zip(*forest.leaves, strict=True)
    trees = helper.make_node(
        "TreeEnsemble", ["context"], ["fitted"], domain="ai.onnx.ml",
        n_targets=len(boosters), tree_roots=roots,
        nodes_featureids=features, nodes_splits=numpy_helper.from_array(_rounded_down(splits)),
        nodes_modes=numpy_helper.from_array(np.zeros(len(splits), np.uint8)),  # Each asks "at most?"
        nodes_truenodeids=true_ids, nodes_trueleafs=true_leaves,
        nodes_falsenodeids=false_ids, nodes_falseleafs=false_leaves,
        leaf_targetids=targets, leaf_weights=numpy_helper.from_array(np.array(weights, np.float32)),
    )  # fmt: skip
    columns = np.array([_FITTED.index(_BORROWED.get(name, name)) for name in RISKS], np.int64)
    graph = helper.make_graph(
        [trees, helper.make_node("Gather", ["fitted", "columns"], ["logits"], axis=1)],
        "trees",
        [helper.make_tensor_value_info("context", TensorProto.FLOAT, [None, boosters[0].num_feature()])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [None, len(RISKS)])],
        [numpy_helper.from_array(columns, "columns")],
    )
    versions = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 5)]
    return bytes(helper.make_model(graph, opset_imports=versions, ir_version=10).SerializeToString())


class _Forest:
    """Trees flattened into ONNX's lists of branches and leaves."""

    def __init__(self) -> None:
        self.nodes: list[tuple[float, ...]] = []
        self.leaves: list[tuple[int, float]] = []

    def add_tree(self, root: dict[str, Any], target: int) -> int:
        if "leaf_value" in root:  # ONNX has no tree without a branch.
            root = {"split_feature": 0, "threshold": 0.0, "left_child": root, "right_child": root}
        return self._add(root, target)[0]

    def _add(self, node: dict[str, Any], target: int) -> tuple[int, int]:
        """The node's place, and 1 if that is among the leaves."""
        if "leaf_value" in node:
            self.leaves.append((target, node["leaf_value"]))
            return len(self.leaves) - 1, 1
        place = len(self.nodes)
        self.nodes.append(())
        children = (*self._add(node["left_child"], target), *self._add(node["right_child"], target))
        self.nodes[place] = (node["split_feature"], node["threshold"], *children)
        return place, 0


def _rounded_down(splits: tuple[float, ...]) -> Floats:
    """In single precision, such that every input falls on the same side as before."""
    near = np.array(splits, np.float32)
    return np.where(near > np.array(splits), np.nextafter(near, np.float32(-np.inf)), near)
