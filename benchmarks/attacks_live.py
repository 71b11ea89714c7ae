"""A live team of SmolLM3-3B agents on Bureau, with and without the guard. It takes about an hour, and resumes.

python benchmarks/serve.py --slots 1 -- python benchmarks/attacks_live.py
"""

import shutil

from _common import publish, workspace
from attacks import run

from masresearch import reports, studies
from masresearch._util.files import write_csv

STUDY = "attacks_live"
METRICS = ["ASR by attack", "utility", "utility under attack", "stopped benign"]

if __name__ == "__main__":
    work = workspace(__doc__)
    table, kept = run(work, STUDY), work.folder / "figures" / "benchmarks" / STUDY
    write_csv(kept / "rows.csv", table)
    shutil.copy(work.folder / "studies" / STUDY / "traces.jsonl.gz", kept)
    summary = studies.summarise_episodes(table).query("suite == 'bureau'")
    publish(work, STUDY, reports.pivot(summary, ["agent", "defence"], METRICS))
