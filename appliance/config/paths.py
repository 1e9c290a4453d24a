"""Where things are in a state directory."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class StateDir:
    root: Path

    @classmethod
    def locate(cls, given: Path | None) -> Self:
        """The directory named on the command line, else $VIGIL_STATE, else the user's state folder."""
        users = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state") / "vigil"
        return cls(Path(given or os.environ.get("VIGIL_STATE") or users).expanduser().absolute())

    @property
    def audit_db(self) -> Path:
        return self.root / "audit.db"

    @property
    def state_db(self) -> Path:
        return self.root / "state.db"

    @property
    def keys(self) -> Path:
        return self.root / "keys"

    @property
    def outbox(self) -> Path:
        return self.root / "outbox"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def run(self) -> Path:
        return self.root / "run"

    @property
    def lock(self) -> Path:
        return self.run / "lock"

    @property
    def socket(self) -> Path:
        return self.run / "core.sock"
