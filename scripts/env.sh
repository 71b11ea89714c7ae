# Sourced by the other scripts: makes .venv if it is missing or out of date, and activates it.
# It installs what the main job needs. A script that needs more sets MASRESEARCH_EXTRA first.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
venv="${MASRESEARCH_VENV:-$root/.venv}"
wanted="$root $(cat "$root/requirements.txt" "$root/pyproject.toml" | cksum)"
MASRESEARCH_EXTRA="${MASRESEARCH_EXTRA:-}"
installed="$(cat "$venv/installed" 2>/dev/null || true)"

if [ "$installed" != "$wanted $MASRESEARCH_EXTRA" ] && [ "$installed" != "$wanted dev" ]; then
    echo "Setting up $venv. This takes a minute or two, once." >&2
    python="${PYTHON:-python3}"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
        echo "masresearch needs Python 3.11 or newer. Set PYTHON to one." >&2
        exit 2
    }
    "$python" -m venv "$venv"
    # Python compiles a module when it is first imported, and most of those installed never are.
    install() { "$venv/bin/python" -m pip install --quiet --no-compile --disable-pip-version-check "$@" >&2; }
    # On Linux, PyPI's torch brings gigabytes of CUDA. Without a GPU, take the CPU build first.
    if [ "$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then
        torch="$(grep '^torch==' "$root/requirements.txt")+cpu"
        install --no-deps "$torch" 2>/dev/null ||
            install --no-deps --index-url https://download.pytorch.org/whl/cpu "$torch"
    fi
    if [ -n "${MASRESEARCH_WHEEL:-}" ]; then
        install --constraint "$root/requirements.txt" "$MASRESEARCH_WHEEL"
    else
        install --constraint "$root/requirements.txt" --editable "$root${MASRESEARCH_EXTRA:+[$MASRESEARCH_EXTRA]}"
    fi
    echo "$wanted $MASRESEARCH_EXTRA" >"$venv/installed"
fi
export PATH="$venv/bin:$PATH"
unset PYTHONDONTWRITEBYTECODE # or every start would compile torch again
