#!/bin/sh
# Finds a Python that is new enough, then hands over to environment.py with the same arguments.
set -eu

for python in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        exec "$python" "${0%/*}/environment.py" "$@"
    fi
    [ -z "${PYTHON:-}" ] || break
done

if command -v dnf >/dev/null; then
    install="sudo dnf install python3.11"
else
    install="sudo apt-get install python3 python3-venv (Debian 12, Ubuntu 24.04 or later)"
fi
echo "setup: Python 3.11 or later is missing${PYTHON:+ at $PYTHON}; install it with: $install" >&2
exit 1
