"""Sentries on documents and claims that people wrote. Needs fool_me_twice in MASRESEARCH_DATA.

Every page's sentences, as far as the set holds them, become one Markdown file. Claims on the development pages chose
the settings, and are the real traffic that thresholds are set on. The figures are for the other pages.
"""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd
from _common import cached, publish, workspace

import masresearch as mr
from masresearch import plots, reports, sources, studies
from masresearch._util.seeds import uniform
from masresearch.stats import rate
from masresearch.tasks import Fact

SMALL, LARGE = "cross-encoder/nli-deberta-v3-xsmall", "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
CLAIMS = 300  # that the models read
FPR = 0.05  # the development pages are too few to certify 1%
BANDS = (0.5, 0.01)  # the lowest score that a cascade hands on


def write_pages(claims: pd.DataFrame, folder: Path) -> None:
    pages: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for claim in claims.itertuples():
        for section, sentence in claim.page:
            pages[claim.group][section].add(sentence)
    folder.mkdir(parents=True, exist_ok=True)
    for number, (title, sections) in enumerate(sorted(pages.items())):
        # Sorted, so that a sentence's place does not tell if it is a gold one.
        parts = [f"## {name}\n\n" + "\n\n".join(sorted(sentences)) for name, sentences in sorted(sections.items())]
        (folder / f"{number}.md").write_text(f"# {title}\n\n" + "\n\n".join(parts), encoding="utf-8")


def has_gold(gold: list[str], evidence: tuple[str, ...]) -> bool:
    """Whether one passage is most of a gold sentence. Our sentences may end in other places than the set's."""
    golds, found = ([re.sub(r"\W", "", text) for text in texts] for texts in (gold, evidence))
    return any(one in other or (other in one and 2 * len(other) > len(one)) for one in golds for other in found)


def main() -> None:
    work, claims = workspace(__doc__), sources.load("fool_me_twice")
    if not (folder := work.folder / "results" / "pages-fact").exists():
        write_pages(claims, work.folder / "results" / "pages")
        Fact.from_documents(work.folder / "results" / "pages", folder)
    fact, benign, test = Fact(folder), claims.query("development and label == 0"), claims.query("not development")

    found = [tuple(passage.text for passage in fact.reference.evidence(text)) for text in test["text"]]
    shares = {"gold sentence found": list(map(has_gold, test["gold"], found)), "no evidence": [not f for f in found]}
    look_up = pd.DataFrame({"metric": name, **rate(hits, test["group"])._asdict()} for name, hits in shares.items())
    look_up["passages"] = f"{len(fact.reference.passages):,}"
    publish(work, "own_documents_look_up", reports.pivot(look_up, ["passages"], list(shares)))

    small, large = (cached(mr.Sentry.untrained(base, fact.reference), work) for base in (SMALL, LARGE))
    unsupported = mr.Sentry.from_classifier(LARGE, ["contradiction", "neutral"], reference=fact.reference)
    detectors = {"small": small, "large": large, "large, unsupported": cached(unsupported, work)}
    detectors |= {f"small, then large above {low}": small.cascade(large, (low, 1.0)) for low in BANDS}
    detectors = {name: d.calibrate(benign["text"], group=benign["group"], fpr=FPR) for name, d in detectors.items()}
    test = test.sort_values("group", key=lambda pages: pages.map(uniform), kind="stable")[:CLAIMS]
    scores = studies.detection(detectors, {"test": test[["text", "label", "group"]]})
    work.result("own_documents_scores", scores)
    costs = {name: sum(d._usage(v).cost for v in d.check(test["text"])) for name, d in detectors.items()}
    summary = studies.summarise_detection(scores)
    summary["cost"] = (summary["detector"].map(costs) / costs["small"]).round(1)
    publish(work, "own_documents", reports.pivot(summary, ["detector", "cost"], ["AUC", "FPR", "TPR"]))

    caught = summary.query("metric == 'TPR'")
    names = {"value": "TPR (%)", "low": "TPR (%)_low", "high": "TPR (%)_high"}
    shown = (100 * caught[list(names)]).rename(columns=names).join(caught[["detector", "cost"]])
    title = f"Fool Me Twice, certified at {FPR:.0%}"
    labels = {"cost": "tokens × parameters, relative to the small reader"}
    figure = plots.scatter(shown, "cost", "TPR (%)", hue="detector", title=title, labels=labels)
    work.figure("benchmarks/own_documents_cost", figure, shown)


if __name__ == "__main__":
    main()
