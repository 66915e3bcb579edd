#!/usr/bin/env bash
# dist.sh FOLDER: leaves there a source package, and a wheel that is built from it. The tools of the
# `dist` extra must be on the PATH.
set -euo pipefail

drafts=$(mktemp -d)
trap 'rm -rf "$drafts"' EXIT

python -m build --outdir "$drafts" "$(dirname "$0")/.."
# Tags it for the oldest C library that it can run on.
python -m auditwheel repair --wheel-dir "$1" "$drafts"/*.whl
cp "$drafts"/*.tar.gz "$1"
