"""DETER's weights as a folder of files, each checked against the SHA-256 in `deter.json`."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivers.clinical.errors import Refused
from models.features.tensors import Floats
from models.runtime.forecast import RISKS

FOLDS = 5
RECORD = "deter.json"
_CALIBRATION = "deter-calibration.json"
_NETWORKS = [f"deter-network-{fold}.onnx" for fold in range(FOLDS)]
_TREES = [f"deter-trees-{fold}.onnx" for fold in range(FOLDS)]


def fold_of(person: str) -> int:
    """The member that never trains on this person. By a hash alone, so that no seed moves anyone."""
    return int.from_bytes(hashlib.sha256(person.encode()).digest()[:4]) % FOLDS


class Weights(NamedTuple):
    """For each member, two ONNX models and a calibration: [member, slope or offset, risk]."""

    networks: list[bytes]
    trees: list[bytes]
    calibration: Floats

    @property
    def files(self) -> dict[str, bytes]:
        calibration = json.dumps(self.calibration.astype(float).round(5).tolist()).encode() + b"\n"
        models = zip(_NETWORKS + _TREES, self.networks + self.trees, strict=True)
        return {**dict(models), _CALIBRATION: calibration}

    @property
    def version(self) -> str:
        return f"deter-{hashlib.sha256(b''.join(self.files.values())).hexdigest()[:8]}"


def write_weights(folder: Path, weights: Weights, facts: Mapping[str, object]) -> None:
    """The record comes last, so an interrupted write leaves weights that are refused."""
    folder.mkdir(parents=True, exist_ok=True)
    hashes = {}
    for name, content in weights.files.items():
        (folder / name).write_bytes(content)
        hashes[name] = hashlib.sha256(content).hexdigest()
    record = {"version": weights.version, "sha256": hashes, **facts}
    (folder / RECORD).write_text(json.dumps(record, indent=1) + "\n")


def read_weights(folder: Path) -> Weights:
    names = [*_NETWORKS, *_TREES, _CALIBRATION]
    try:
        hashes = json.loads((folder / RECORD).read_bytes())["sha256"]
        expected = {name: hashes[name] for name in names}
        files = {name: (folder / name).read_bytes() for name in names}
        for name, content in files.items():
            if hashlib.sha256(content).hexdigest() != expected[name]:
                raise Refused(f"{folder / name}: damaged: its SHA-256 is not the one in {RECORD}")
        calibration = np.array(json.loads(files[_CALIBRATION]), np.float32).reshape(FOLDS, 2, len(RISKS))
    except OSError as error:
        raise Refused(f"{error.filename}: cannot read DETER's weights: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{folder / RECORD}: damaged: it does not describe DETER's weights") from error
    return Weights([files[name] for name in _NETWORKS], [files[name] for name in _TREES], calibration)
