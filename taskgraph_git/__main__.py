"""The `taskgraph` command, and the one place that turns failures into exit codes."""

import gc
import os
import sys

from taskgraph_git.errors import TaskgraphError


def _dispatch(arguments: list[str]) -> int:
    # git calls these all the time, and importing typer would take most of their time.
    if arguments[:1] == ["merge-driver"] and not {"-h", "--help"} & {*arguments}:
        from taskgraph_git.cli import driver

        return driver.run(arguments[1:])
    if arguments == ["guard"]:
        from taskgraph_git.cli import guard

        return guard.run()
    if arguments[:1] == ["textconv"] and len(arguments) == 2:
        from taskgraph_git.cli import textconv

        return textconv.run(arguments[1])
    from taskgraph_git.cli import app

    return app.run(arguments)


def _report(error: TaskgraphError) -> int:
    from taskgraph_git.ui.text import safe

    print(safe(f"Error: {error.message}\n{error.hint}").rstrip(), file=sys.stderr)
    return error.exit_code


def _use_utf8() -> None:
    """Tasks, prompts and git's output are UTF-8, so under any other locale start again in that."""
    if sys.getfilesystemencoding() != "utf-8":
        own = len(sys.orig_argv) - len(sys.argv[1:])
        arguments = [_as_utf8(argument) for argument in sys.argv[1:]]
        python = map(os.fsencode, (sys.executable, "-Xutf8", *sys.orig_argv[1:own]))
        os.execv(sys.executable, [*python, *arguments])


def _as_utf8(argument: str) -> bytes:
    """Text that was typed in the locale's encoding is converted. A path must stay as it is."""
    typed = os.fsencode(argument)
    is_utf8 = typed.decode(errors="replace").encode() == typed
    return typed if is_utf8 or os.path.lexists(typed) else argument.encode(errors="surrogateescape")


def main() -> None:
    _use_utf8()
    # A tasks file is millions of small objects with no garbage among them.
    gc.set_threshold(1_000_000)
    for stream in (sys.stdout, sys.stderr):
        if stream:
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = _dispatch(sys.argv[1:])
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
