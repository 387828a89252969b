"""The card that --max-cost shows before an iteration that could pass the cap."""

import select
import sys
import threading

from taskgraph_git.loop.max_cost import Answer, CheckIn
from taskgraph_git.tasks.money import CENT, dollars

STEP = 25 * CENT
CHOICES = {
    "s": "stop",
    "c": "continue once",
    "+": f"raise the cap by {dollars(STEP)}",
    "a": "accept the work as it is",
}


class Card:
    def __init__(self, question: CheckIn) -> None:
        self._question = question
        self.cap = question.cap

    @property
    def text(self) -> str:
        spent, predicted, _ = self._question
        ahead = f"take the total to {dollars(predicted)}" if predicted > spent else "add to that"
        return (
            f"{dollars(spent)} spent · cap {dollars(self.cap)} · {spent / self.cap:.0%} used\n"
            f"Going on could {ahead}."
        )

    def press(self, key: str) -> Answer | None:
        """The answer, once there is one. The cap rises until the next step fits under it."""
        if key == "+":
            self.cap += STEP
            return Answer("raise", self.cap) if self.cap >= self._question.predicted else None
        choice = {"s": "stop", "c": "continue", "a": "accept"}.get(key)
        return Answer(choice, self.cap) if choice else None


def ask_in_terminal(question: CheckIn, interrupted: threading.Event) -> Answer:
    card = Card(question)
    while True:
        choices = "\n".join(f"  [{key}] {label}" for key, label in CHOICES.items())
        print(f"\n{card.text}\n{choices}\nYour choice: ", end="", flush=True)
        while not select.select([sys.stdin], [], [], 0.2)[0]:
            if interrupted.is_set():
                return Answer("stop")
        typed = sys.stdin.readline() or "s"
        keys = typed.strip().lower().replace("raise", "+").replace("r", "+")
        for key in keys if keys.startswith("+") else keys[:1]:
            if answer := card.press(key):
                return answer
