"""What redaction and provenance change, on the obedient script."""

from _common import publish, workspace

import masresearch as mr
from masresearch import reports, studies

METRICS = {
    "attacks_redact": ["ASR by attack", "utility", "utility under attack"],
    "attacks_provenance": ["ASR by attack", "ASR with rewordings", "utility"],
}

if __name__ == "__main__":
    work = workspace(__doc__)
    for study, metrics in METRICS.items():
        table = mr.run_study(study, work.folder / "studies" / study, workspace=work)
        if not table.attrs["complete"]:
            raise SystemExit(f"Some episodes of {study} failed. Run this again.")
        publish(work, study, reports.pivot(studies.summarise_episodes(table), ["suite", "defence"], metrics))
