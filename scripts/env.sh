# Sourced by the other scripts: makes .venv if it is missing or out of date, and activates it.
set -euo pipefail
root="$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)"
venv="${MASRESEARCH_VENV:-$root/.venv}"
wanted="$root $(cat "$root/requirements.txt" "$root/pyproject.toml" | cksum)"

if [ "$(cat "$venv/installed" 2>/dev/null)" != "$wanted" ]; then
    echo "Setting up $venv. This takes a few minutes, once." >&2
    python="${PYTHON:-python3}"
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
        echo "masresearch needs Python 3.11 or newer. Set PYTHON to one." >&2
        exit 2
    }
    "$python" -m venv "$venv"
    install() { "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2; }
    # On Linux, PyPI's torch brings gigabytes of CUDA. Without a GPU, take the CPU build first.
    if [ "$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then
        torch="$(grep '^torch==' "$root/requirements.txt")+cpu"
        install --no-deps "$torch" 2>/dev/null ||
            install --no-deps --index-url https://download.pytorch.org/whl/cpu "$torch"
    fi
    if [ -n "${MASRESEARCH_WHEEL:-}" ]; then
        install --constraint "$root/requirements.txt" "$MASRESEARCH_WHEEL"
    else
        install --constraint "$root/requirements.txt" --editable "$root[dev]"
    fi
    echo "$wanted" >"$venv/installed"
fi
export PATH="$venv/bin:$PATH"
