"""Safety rule 2: the only things that a model's choice can set going.

A tool takes no argument from the model. It reads the cycle's own situation, so it cannot reach another
patient, and it changes nothing. An action is never run from here: naming one only words a proposal.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from appliance.tools.situation import Situation


class Tool(NamedTuple):
    purpose: str
    read: Callable[[Situation], str]


class NotAllowed(Exception):
    pass


def _deter_predict(situation: Situation) -> str:
    if not situation.risks:
        return "No current forecast."
    risks = ", ".join(f"{name} {risk:.2f}" for name, risk in situation.risks.items() if name.endswith("_6h"))
    text = f"{risks}. Last three: {' '.join(f'{risk:.2f}' for risk in situation.recent_risk)}."
    if situation.drivers:
        text += f" Driven by {'; '.join(situation.drivers)}."
    return text + " It jumped with no change in vital signs: possible artefact." * situation.possible_artefact


def _news2_calc(situation: Situation) -> str:
    scoring = ", ".join(f"{name} {points}" for name, points in situation.news2.points.items() if points)
    return f"NEWS2 {situation.news2}. Points: {scoring or 'none'}."


def _patient_read(situation: Situation) -> str:
    lines = [
        f"{name}: {' '.join('?' if value is None else f'{value:.0f}' for value in values)}"
        for name, values in situation.trends.items()
        if any(value is not None for value in values)
    ]
    return f"Every five minutes, oldest first. {'; '.join(lines)}." if lines else "No recent readings."


def _playbook_read(situation: Situation) -> str:
    playbook, found = situation.playbook, set(situation.assessment.findings)
    lines = []
    for name, cause in playbook.causes.items():
        support = [playbook.findings[f].text for f in sorted((cause.needs | cause.supported_by) & found)]
        if cause.needs & found:
            lines.append(f"{name} is suggested by {', '.join(support)}; step {cause.step}.")
    return " ".join(lines) or "No finding matches a cause in the playbook."


TOOLS = {
    "deter_predict": Tool("forecast risks", _deter_predict),
    "news2_calc": Tool("early warning score", _news2_calc),
    "patient_read": Tool("recent trends", _patient_read),
    "playbook_read": Tool("causes that fit the findings", _playbook_read),
}


def call(name: str, allowed: Collection[str], situation: Situation) -> str:
    if name not in allowed or name not in TOOLS:
        raise NotAllowed("That tool is not on your list.")
    return TOOLS[name].read(situation)
