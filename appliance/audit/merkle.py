"""The root of a growing RFC 6962 tree, in memory that grows only with the logarithm of its size."""

import hashlib
from dataclasses import dataclass, field


def _node(left: bytes, right: bytes) -> bytes:
    return hashlib.sha256(b"\x01" + left + right).digest()


@dataclass
class Tree:
    """`peaks` are the roots of its full subtrees, largest first."""

    size: int = 0
    peaks: list[bytes] = field(default_factory=list)

    def add(self, leaf_hash: bytes) -> None:
        carried = self.size
        while carried & 1:
            leaf_hash = _node(self.peaks.pop(), leaf_hash)
            carried >>= 1
        self.peaks.append(leaf_hash)
        self.size += 1

    def root(self) -> bytes:
        if not self.peaks:
            return hashlib.sha256().digest()
        root = self.peaks[-1]
        for peak in reversed(self.peaks[:-1]):
            root = _node(peak, root)
        return root
