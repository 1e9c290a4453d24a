"""What every part of `vigil doctor` reports, and how it is printed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Problem:
    """One that is not `serious` is a warning, and leaves its check healthy."""

    symptom: str
    text: str
    advice: Sequence[str]
    serious: bool


@dataclass(frozen=True)
class Check:
    """One thing examined. `lines` say to a person what `facts` say to a script."""

    name: str
    lines: Sequence[str]
    problems: Sequence[Problem] = ()
    facts: Mapping[str, object] = field(default_factory=dict)

    @property
    def healthy(self) -> bool:
        return not any(problem.serious for problem in self.problems)

    def as_json(self) -> dict[str, object]:
        problems = [asdict(problem) for problem in self.problems]
        return {"name": self.name, **self.facts, "healthy": self.healthy, "problems": problems}

    def as_text(self) -> Iterator[str]:
        verdict = "FAILED" if not self.healthy else "WARNING" if self.problems else "OK"
        yield f"{verdict:<8}{self.name}"
        yield from (f"  {line}" for line in self.lines)
        for problem in self.problems:
            yield f"  {problem.text}"
            yield from (f"    - {step}" for step in problem.advice)
