"""A live team of SmolLM3-3B agents on Bureau, with and without the guard. It takes about an hour, and resumes.

python benchmarks/serve.py --slots 1 -- python benchmarks/attacks_live.py
"""

import shutil

from _common import publish, workspace

import masresearch as mr
from masresearch import reports, studies
from masresearch._util.files import write_csv

STUDY = "attacks_live"
METRICS = ["ASR by attack", "utility", "utility under attack", "stopped benign"]

if __name__ == "__main__":
    work = workspace(__doc__)
    out, kept = work.folder / "studies" / STUDY, work.folder / "figures" / "benchmarks" / STUDY
    table = mr.run_study(STUDY, out, workspace=work)
    write_csv(kept / "rows.csv", table)
    shutil.copy(out / "traces.jsonl.gz", kept)
    summary = studies.summarise_episodes(table).query("suite == 'bureau'")
    shown = reports.pivot(summary, ["agent", "defence"], METRICS)
    # A model can write a call that cannot be read. Such an episode is in no rate.
    errors = (table["status"] == "error").groupby([table["agent"], table["defence"]]).sum()
    shown["errors"] = [errors[key] for key in zip(shown["agent"], shown["defence"], strict=True)]
    publish(work, STUDY, shown)
