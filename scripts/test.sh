#!/usr/bin/env bash
# Lint, types, import layers and tests. Arguments go to pytest.
MASRESEARCH_EXTRA=dev
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
cd "$root"
ruff check .
ruff format --check .
mypy
lint-imports
exec pytest "$@"
