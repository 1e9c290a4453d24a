"""Drain and urine volumes, each entered as the amount since the entry before."""

from itertools import pairwise

OUTPUTS = ("drain_output", "urine_output")
KEPT_S = 86_400
MAX_ENTRIES = 2000
SAME_ENTRY_S = 2

Entries = list[tuple[float, float]]


def add_entry(entries: Entries, at: float, millilitres: float) -> None:
    """A second entry for the same moment corrects the first, or is a resend of it."""
    entries[:] = sorted([*(e for e in entries if abs(e[0] - at) >= SAME_ENTRY_S), (at, millilitres)])
    while len(entries) > MAX_ENTRIES or (len(entries) > 2 and entries[1][0] < at - KEPT_S):
        del entries[0]


def hourly_rate(entries: Entries, over_s: float) -> tuple[float, bool]:
    """Millilitres an hour up to the last entry, and whether the entries cover all of `over_s`.

    Each volume is spread over the time since the one before. The first is spread over the stay so far,
    or an hour if that is longer.
    """
    first, last = entries[0][0], entries[-1][0]
    opening = min(0.0, first - 3600)
    volume = sum(
        millilitres * (end - max(start, last - over_s)) / (end - start)
        for (start, _), (end, millilitres) in pairwise([(opening, 0.0), *entries])
        if end > last - over_s
    )
    return volume * 3600 / over_s, last - opening >= over_s
