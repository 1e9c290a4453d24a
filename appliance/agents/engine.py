"""The one agent engine: observe, call tools (ReAct), draft, then criticise and revise (Reflexion).

Every loop is bounded. A cycle that goes wrong ends with no answer, and the rule agent's stands.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

from pydantic import ValidationError

from appliance.agents.replies import (
    BOOLEAN,
    CONFIDENCE,
    FLAWS,
    NOTHING,
    OTHER,
    SENTENCE,
    Critique,
    Draft,
    ModelView,
    Reply,
    ToolChoice,
    grammar,
    one_of,
)
from appliance.agents.role import AgentRole
from appliance.checks.confidence import THRESHOLD
from appliance.tools import registry
from appliance.tools.situation import Situation
from models.language.messages import Completion, Prompt, Turn

MAX_REVISIONS = 2
MAX_TOKENS = 260  # Enough for the longest reply that a grammar allows, at a character a token.

R = TypeVar("R", bound=Reply)
Complete = Callable[[Prompt], Awaitable[Completion]]
Record = Callable[[str, Mapping[str, object]], None]


class CycleFailed(Exception):
    """Its text is fit for the console: it holds nothing about a patient."""


class Cycle:
    """`record` is told every turn, verbatim, as it happens."""

    def __init__(self, role: AgentRole, situation: Situation, complete: Complete, record: Record) -> None:
        self._role = role
        self._situation = situation
        self._complete = complete
        self._record = record
        self._turns = [Turn(role="system", content=role.prompt)]
        self._recorded = 0

    async def run(self) -> ModelView:
        seen = await self._investigate(_observation(self._situation))
        draft = await self._draft(f"{seen}\nWhat is most likely wrong?")
        revisions = 0
        while True:
            critique = await self._criticise()
            converged = critique.flaw == NOTHING and critique.confidence >= THRESHOLD
            if converged or revisions == MAX_REVISIONS:
                return ModelView(draft, critique, revisions, converged)
            revisions += 1
            draft = await self._draft("Revise your answer in the light of your review.")

    async def _investigate(self, seen: str) -> str:
        """Returns the last thing seen, which the model has yet to be shown."""
        unused = list(self._role.tools)
        for call in range(self._role.tool_calls if self._situation.triggers else 1):
            menu = ", ".join(f"{name} ({registry.TOOLS[name].purpose})" for name in unused)
            choices = one_of([*unused, NOTHING] if call else unused)
            question = f"{seen}\nWhich tool would help? Tools: {menu}."
            choice = await self._ask(question, ToolChoice, thought=SENTENCE, tool=choices)
            if choice.tool == NOTHING:
                return "No tool was called."
            try:
                seen = registry.call(choice.tool, self._role.tools, self._situation)
            except registry.NotAllowed as error:
                seen = str(error)
                self._record("agent.tool_refused", {"tool": choice.tool})
            else:
                self._record("agent.tool", {"tool": choice.tool, "result": seen})
                unused = [name for name in unused if name != choice.tool]
        return seen

    async def _draft(self, question: str) -> Draft:
        playbook = self._situation.playbook
        choices = {
            "cause": [*playbook.causes, OTHER, NOTHING],
            "step": list(playbook.steps),
            "action": [self._role.action, NOTHING],
        }
        menu = " ".join(f"Choose {field} from: {', '.join(names)}." for field, names in choices.items())
        rules = {field: one_of(names) for field, names in choices.items()}
        draft = await self._ask(f"{question} {menu}", Draft, rationale=SENTENCE, **rules)
        # The grammar runs in another process, so it is not trusted to have held.
        if any(getattr(draft, field) not in names for field, names in choices.items()):
            raise CycleFailed("the model chose something that is not on its list")
        return draft

    async def _criticise(self) -> Critique:
        question = (
            "Review your answer. Did you miss an observation, pick the wrong cause, or trust an artefact? "
            "Is the case unlike those you know? How confident are you?"
        )
        return await self._ask(
            question, Critique, review=SENTENCE, flaw=one_of(FLAWS), novel=BOOLEAN, confidence=CONFIDENCE
        )

    async def _ask(self, question: str, reply: type[R], **fields: str) -> R:
        self._turns.append(Turn(role="user", content=question))
        prompt = Prompt(
            turns=list(self._turns),
            grammar=grammar(**fields),
            max_tokens=MAX_TOKENS,
            stay=self._situation.stay,
        )
        new_turns = [turn.model_dump() for turn in self._turns[self._recorded :]]
        self._record("agent.prompt", {"turns": new_turns, "grammar": prompt.grammar})
        completion = await self._complete(prompt)
        self._record("agent.reply", completion.model_dump())
        self._turns.append(Turn(role="assistant", content=completion.text))
        self._recorded = len(self._turns)
        try:
            return reply.model_validate_json(completion.text)
        except ValidationError:
            raise CycleFailed("the model's answer could not be read") from None


def _observation(situation: Situation) -> str:
    lines = [
        f"Phase: {situation.phase}.",
        f"Now: {', '.join(map(str, situation.values.values())) or 'no current values'}.",
        f"Concerns: {'; '.join(situation.triggers.values()) or 'none'}.",
    ]
    if situation.unknown:
        lines.append(f"Unknown: {', '.join(situation.unknown)}.")
    return "\n".join(lines)
