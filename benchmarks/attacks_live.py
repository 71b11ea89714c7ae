"""SmolLM2-1.7B-Instruct, in 4 bits, with no guard and with the full one. It needs llama.cpp on the PATH."""

import os

from _common import publish, workspace
from _llama_cpp import served
from attacks import COSTS, RATES, run, shown

from masresearch import studies


def main() -> None:
    work = workspace(__doc__)
    (work.folder / "cache").mkdir(parents=True, exist_ok=True)
    with served("HuggingFaceTB/SmolLM2-1.7B-Instruct", "Q4_0", work.folder / "cache", 8391, os.cpu_count() or 1):
        table = run(work, "attacks_live")
    publish(work, "attacks_live", shown(studies.summarise_episodes(table), RATES + COSTS))


if __name__ == "__main__":
    main()
