"""Where a bed is, and where its patient is on the surgical journey."""

from enum import StrEnum


class Setting(StrEnum):
    THEATRE = "theatre"
    ICU = "icu"
    WARD = "ward"
    REMOTE = "remote"


class Phase(StrEnum):
    PREOPERATIVE = "preoperative"
    INDUCTION = "induction"
    PRE_BYPASS = "pre-bypass"
    BYPASS = "bypass"
    CROSS_CLAMP = "cross-clamp"
    CIRCULATORY_ARREST = "circulatory-arrest"
    REWARMING = "rewarming"
    SEPARATION = "separation"
    CLOSURE = "closure"
    TRANSFER = "transfer"
    ICU = "icu"
    WARD = "ward"
    HOME = "home"


FIRST_PHASE = {
    Setting.THEATRE: Phase.INDUCTION,
    Setting.ICU: Phase.ICU,
    Setting.WARD: Phase.WARD,
    Setting.REMOTE: Phase.HOME,
}

ON_PUMP = frozenset({Phase.BYPASS, Phase.CROSS_CLAMP, Phase.CIRCULATORY_ARREST, Phase.REWARMING})
