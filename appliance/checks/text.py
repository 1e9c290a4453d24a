"""Safety rule 2, for wording: numbers and doses come from tools and tables, never from a model."""

import re

_QUANTITY = re.compile(
    r"\b(zero|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven|eigh|nine)teen"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|half|quarter|double|triple|twice"
    r"|one unit|units|iu|mgs?|mcg|ug|g|mls?|cc|mmol|meq|mics?|joules?"
    r"|(milli|micro|nano)?(gram(me)?|lit(re|er)|mole?)s?|ampo?ules?|amps?|vials?|tablets?)\b",
    re.IGNORECASE,
)


def withheld_because(text: str) -> str | None:
    """Why model text may not reach the bedside, if it may not. What passes is still unchecked."""
    if not re.fullmatch(r"[A-Za-z ,.'-]*", text) or _QUANTITY.search(text):
        return "it holds a number, a dose or a symbol"
    return None
