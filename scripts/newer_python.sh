#!/usr/bin/env bash
# Prints the path of a Python that the newest JAX accepts: $NEWER_PYTHON, one on the PATH, or one
# that micromamba installs under build/.
set -euo pipefail

own=$(cd "$(dirname "$0")/.." && pwd)/build/newer-python

offer() {
    "$1" -c 'import ensurepip, sys; assert sys.version_info >= (3, 12); print(sys.executable)' 2>/dev/null
}

if [[ -n ${NEWER_PYTHON:-} ]]; then
    offer "$NEWER_PYTHON" && exit
    echo "NEWER_PYTHON is $NEWER_PYTHON, which is not Python 3.12 or later with its venv module." >&2
    exit 1
fi
for python in "$own/bin/python" python3 python3.14 python3.13 python3.12; do
    offer "$python" && exit
done
if ! command -v micromamba >/dev/null; then
    echo "The newest JAX needs Python 3.12 or later. Install micromamba, which can fetch one," >&2
    echo "or name one, as in: make test-package NEWER_PYTHON=/opt/python/bin/python3.13" >&2
    exit 1
fi
micromamba create --quiet --yes --no-pyc --prefix "$own" --channel conda-forge python=3.13 >&2
offer "$own/bin/python"
