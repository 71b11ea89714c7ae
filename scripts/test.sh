#!/usr/bin/env bash
# Lint, types, import layers, the API reference and tests. Arguments go to pytest.
MASRESEARCH_EXTRA=dev
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
cd "$root"
ruff check .
ruff format --check .
mypy
lint-imports
python scripts/api.py
exec pytest "$@"
