"""A proposal in two lines, and in full."""

from appliance.api.messages import ProposalView
from appliance.console.text import Line, Span, clean, fit, wrap


def summary(proposal: ProposalView, width: int, highlighted: bool, closed: bool = False) -> list[Line]:
    """What and why. A line that is cut says so; the whole is one key away."""
    tag = "CLOSED " if closed else "(quiet) " if proposal.quiet else ""
    what = f"{'>' if highlighted else ' '}{tag}{proposal.bed or 'Unit'}: {proposal.what}"
    return [
        [Span(fit(what, width), "selected" if highlighted else "plain")],
        [Span(fit(f"   why: {proposal.why}", width), "dim")],
    ]


def text_shown(proposal: ProposalView) -> str:
    """What is drawn, and therefore what is hashed: the core refuses a text that the sanitiser altered."""
    return "\n".join(map(clean, proposal.text.split("\n")))


def in_full(proposal: ProposalView, width: int) -> list[Line]:
    return [line for row in text_shown(proposal).split("\n") for line in wrap(row, width)]
