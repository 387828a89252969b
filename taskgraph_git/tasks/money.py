"""Dollars as whole millionths, so that sums are exact."""

import re
from typing import Any

from taskgraph_git.errors import UsageError
from taskgraph_git.tasks.jsontext import Number

DOLLAR = 1_000_000
CENT = DOLLAR // 100


def micros_of(value: Any) -> int | None:
    """A stored amount of dollars, as a number or a string. None when it is not an amount."""
    if isinstance(value, str):
        value = value.strip().removeprefix("$")
    try:
        return None if isinstance(value, bool) else round(float(value) * DOLLAR)
    except TypeError, ValueError, OverflowError:
        return None


def exact_text(micros: int) -> str:
    """1240000 gives "1.24", and 1 gives "0.000001"."""
    whole, fraction = divmod(abs(micros), DOLLAR)
    return f"{'-' * (micros < 0)}{whole}.{fraction:06}".rstrip("0").rstrip(".")


def usd(micros: int) -> Number:
    """The amount as a JSON number, without float dust."""
    return Number(exact_text(micros))


def dollars(micros: int) -> str:
    """The amount for people, to the cent."""
    whole, cents = divmod((abs(micros) + CENT // 2) // CENT, 100)
    return f"{'-' * (micros < 0)}${whole:,}.{cents:02}"


def parse_amount(typed: str, name: str) -> int:
    """An amount as people type it: 10, 2.50 or $2.50."""
    match = re.fullmatch(r"\$?\s*([0-9]{1,9}(\.[0-9]*)?|\.[0-9]+)", typed.strip())
    micros = micros_of(match[1]) if match else None
    if micros:
        return micros
    if "," in typed:
        cause = "a comma could mean decimals or thousands"
    elif match or typed.strip().lstrip("$").startswith("-"):
        cause = "it must be more than zero"
    else:
        cause = "it is not an amount of dollars"
    raise UsageError(f'{name} cannot be "{typed}": {cause}.', "Write it like 10, 2.50 or '$2.50'.")
