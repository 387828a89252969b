"""The `taskgraph` command, and the one place that turns failures into exit codes."""

import gc
import os
import sys
lazy import locale

from taskgraph_git.errors import TaskgraphError
lazy from taskgraph_git.cli import app, driver, guard, textconv
lazy from taskgraph_git.ui.text import safe


def _dispatch(arguments: list[str]) -> int:
    # git calls these all the time, and importing typer would take most of their time.
    if arguments[:1] == ["merge-driver"] and not {"-h", "--help"} & {*arguments}:
        return driver.run(arguments[1:])
    if arguments == ["guard"]:
        return guard.run()
    if arguments[:1] == ["textconv"] and len(arguments) == 2:
        return textconv.run(arguments[1])
    return app.run(arguments)


def _report(error: TaskgraphError) -> int:
    print(safe(f"Error: {error.message}\n{error.hint}").rstrip(), file=sys.stderr)
    return error.exit_code


def _use_utf8() -> None:
    """Tasks, prompts and git's output are UTF-8, so start again if PYTHONUTF8=0 says otherwise."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]])


def _as_typed(argument: str) -> str:
    """Text that was typed in the locale's encoding is converted. A path must stay as it is."""
    typed = os.fsencode(argument)
    if typed.decode(errors="replace") == argument or os.path.lexists(typed):
        return argument
    return typed.decode(locale.getencoding(), errors="surrogateescape")


def main() -> None:
    _use_utf8()
    # A tasks file is millions of small objects with no garbage among them.
    gc.set_threshold(1_000_000)
    for stream in (sys.stdout, sys.stderr):
        if stream:
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = _dispatch([*map(_as_typed, sys.argv[1:])])
        sys.stdout.flush()
    except TaskgraphError as error:
        code = _report(error)
    except KeyboardInterrupt:
        code = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        hint = "Check the path, its permissions and the free space, then try again."
        code = _report(TaskgraphError(f"{place}{error.strerror or error}.", hint))
    gc.freeze()  # Spares the exit a last walk over all of them.
    sys.exit(code)


if __name__ == "__main__":
    main()
