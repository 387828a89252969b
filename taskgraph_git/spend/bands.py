"""Which model and effort a task gets for its complexity score."""

from collections.abc import Sequence
from typing import NamedTuple

EFFORTS = ("low", "medium", "high", "xhigh", "max")
ROLES = ("planner", "developer", "integrator", "qa", "feedback")


class Setup(NamedTuple):
    """None leaves the choice to the agent."""

    model: str | None = None
    effort: str | None = None

    def over(self, other: Setup) -> Setup:
        return Setup(self.model or other.model, self.effort or other.effort)

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.model, self.effort and f"{self.effort} effort")))


def model_as_meant(typed: str) -> str:
    """An alias such as Opus has one letter case. A provider's own name for a model may not."""
    name = typed.strip()
    return name.lower() if name.isalpha() else name


class Band(NamedTuple):
    max_score: int
    setup: Setup


def setup_for(score: float | None, bands: Sequence[Band]) -> Setup:
    fitting = [band for band in bands if score is not None and score <= band.max_score]
    return min(fitting, key=lambda band: band.max_score).setup if fitting else Setup()
