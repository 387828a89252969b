#!/bin/sh
# Installs taskgraph for this user, in an environment of its own. Safe to run again.
set -eu

case "${1:-}" in
    "" | --demo) ;;
    *) echo "Usage: ./install.sh [--demo]" >&2; exit 2 ;;
esac

source=$(cd "$(dirname "$0")" && pwd)
venv="${XDG_DATA_HOME:-$HOME/.local/share}/taskgraph/venv"
bin="${XDG_BIN_HOME:-$HOME/.local/bin}"

fail() { printf 'Error: %s\n%s\n' "$1" "$2" >&2; exit 1; }

command -v git >/dev/null || fail "git is not on PATH." "Install git 2.39 or later."
is_recent() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null; }

python=
for candidate in ${PYTHON:-python3 python3.15}; do
    if is_recent "$candidate"; then
        python=$candidate
        break
    fi
done
[ -n "$python" ] || fail "No Python 3.15 or later was found." "Install one, or name it in PYTHON."

echo "Installing taskgraph in $venv"
{ is_recent "$venv/bin/python" && "$venv/bin/python" -m pip --version >/dev/null 2>&1; } ||
    "$python" -m venv --clear "$venv" ||
    fail "$python cannot make an environment." "On Debian or Ubuntu, install python3-venv."
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$source" ||
    fail "pip could not install it." "Fix what it says above, then run this again."
mkdir -p "$bin"
ln -sf "$venv/bin/taskgraph" "$bin/taskgraph"

echo "Installed $("$bin/taskgraph" --version) as $bin/taskgraph"
[ "${1:-}" != --demo ] || "$bin/taskgraph" demo
case ":$PATH:" in
    *":$bin:"*) ;;
    *) printf '\nTo use it, add this to your shell profile:\n  export PATH="%s:$PATH"\n' "$bin" ;;
esac
