"""Values that must reach no command, no commit and no report."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from taskgraph_git.git.command import Git

MASK = "[secret]"
_SHORTEST = 8
_LARGEST_FILE = 1 << 20
_SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|CREDENTIAL|(TOKEN|APIKEY)(_|$)"
    r"|(^|_)(KEY|PASS|PASSPHRASE|AUTH|PAT|DSN|COOKIE|SALT|WEBHOOK)(_|$)|_PWD$"
)
_HARMLESS_NAME = re.compile(r"GIT_CONFIG_KEY_\d+|TASKGRAPH_TASK_KEY|.*_SOCK|.*PUBLI(C|SHABLE).*")
_SWITCH = re.compile(r"|true|false|yes|no|on|off|[0-9]{1,3}", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"\w://[^/\s:@]*:([^/\s]+)@")
_KNOWN_TOKEN = re.compile(
    r"(sk|rk)[-_]\S{16}|gh[pousr]_\w{20}|github_pat_|glpat-|xox\w-|AKIA\w{16}"
)
# Not words with numbers between them, as in the name of a model or a bucket.
_RANDOM_WORD = re.compile(
    r"(?=.*[A-Za-z])(?=.*(?=[A-Za-z]*[0-9])[A-Za-z0-9]{12})[\w+=-]{24,}", re.A
)
# Such a setting describes a secret, and is none.
_ABOUT_A_SECRET = re.compile(
    r"(DOMAIN|HOST|NAME|PATH|FILE|DIR|TYPE|MODE|PROVIDER|ALGORITHM|HEADER|TTL|EXPIRY|EXPIRES_IN"
    r"|AUTH_UR[LI]|TOKEN_UR[LI]|CALLBACK_URL|REDIRECT_UR[LI]|ENDPOINT)$",
    re.IGNORECASE,
)
# As .env, INI, YAML, TOML and JSON files write them.
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,100})["']?[ \t]*[=:][ \t]*"""
    r"""(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s{\[]\S*))"""
)


def looks_secret(name: str, value: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).upper()
    if _HARMLESS_NAME.fullmatch(words) or _SWITCH.fullmatch(value):
        return False
    return bool(
        _SECRET_NAME.search(words) or _URL_PASSWORD.search(value) or _KNOWN_TOKEN.match(value)
    )


def secrets_in(text: str) -> dict[str, str]:
    """The secret-looking values in a file of settings, with their names where they have one."""
    whole = [text.strip()] if _RANDOM_WORD.fullmatch(text.strip()) else []
    values = dict.fromkeys((*whole, *_long_enough(_URL_PASSWORD.findall(text))), "")
    for found in _SETTING.finditer(text):
        value = found["double"] or found["single"] or found["bare"] or ""
        if looks_secret(found["name"], value) or _RANDOM_WORD.fullmatch(value):
            values |= dict.fromkeys(_forms_of(found["name"], value), found["name"])
    return values


def text_of_settings(path: Path) -> str:
    """Empty for what is too large to be a file of settings, or cannot be read."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    if path.stat().st_size > _LARGEST_FILE:
        return ""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), errors="replace")


def _forms_of(name: str, value: str) -> Iterator[str]:
    if _ABOUT_A_SECRET.search(name) and not looks_secret("", value):
        return
    if not value.startswith(("$", "~/", "./")) and not os.path.exists(value):
        yield from _long_enough([value, *_URL_PASSWORD.findall(value)])


def _long_enough(values: Iterable[str]) -> Iterator[str]:
    return (value for value in values if len(value) >= _SHORTEST)


class Secrets:
    def __init__(self, git: Git, passed: Sequence[str]) -> None:
        """`passed` has patterns for the variables that commands may see."""
        variables = {name: value for name, value in os.environ.items() if looks_secret(name, value)}
        self.withheld = sorted(name for name in variables if not is_among(name, passed))
        self.stand_ins: dict[str, str] = {}  # For them, while a failure is looked into.
        # Each with where it is from.
        self._values = {
            form: f"${name}" for name, value in variables.items() for form in _forms_of(name, value)
        }
        self._git = git
        self._start: str | None = None
        self.was_in_repository: Callable[[str], bool] = cache(self._search_repository)

    def learn(self, start: str | None, files: Mapping[str, Path]) -> None:
        """`start` is the commit that the run begins on, and `files` are by the name to show."""
        self._start = start
        for name, path in files.items():
            for value, setting in secrets_in(text_of_settings(path)).items():
                self._values[value] = f"{name} ({setting})" if setting else name

    def source_of_one_in(self, data: bytes) -> str | None:
        for value, source in self._values.items():
            holds_it = any(os.fsencode(form) in data for form in _spellings(value))
            if holds_it and not self.was_in_repository(value):
                return source
        return None

    def mask(self, text: str, unless_in: str = "") -> str:
        def stands_in(value: str, where: str) -> bool:
            return any(form in where for form in _spellings(value))

        found = [v for v in self._values if stands_in(v, text) and not stands_in(v, unless_in)]
        for value in sorted(found, key=len, reverse=True):
            if not self.was_in_repository(value):
                for form in _spellings(value):
                    text = text.replace(form, MASK)
        return text

    def _search_repository(self, value: str) -> bool:
        if self._start is None or "\n" in value:
            return False
        # On standard input, because every user can read a command's arguments.
        search = ("grep", "-qF", "--no-recurse-submodules", "-f", "-", self._start, "--", ":/")
        return self._git.attempt(*search, stdin=os.fsencode(value)).returncode == 0


def is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.strip().upper()) for pattern in patterns)


@cache
def _spellings(value: str) -> set[str]:
    return {value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]}
