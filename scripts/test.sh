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
# Stored scores and draws are a CPU's. The tests that need a GPU get a process of their own.
if [ $# -eq 0 ] && command -v nvidia-smi >/dev/null; then
    pytest tests/models/test_cuda.py
fi
CUDA_VISIBLE_DEVICES="" exec pytest "$@"
