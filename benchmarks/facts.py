"""Sentries that check claims, on wordings that no generator of ours wrote.

`wordings` and `implied` need true_false, and `outside` also creak. `look_up` and `documents` need fool_me_twice.
`evidence` needs fever_symmetric, summedits and wice, and `reading` needs pdflatex.
No set's development part is tested on.
"""

import re
import resource
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from unittest import mock

import pandas as pd
from _common import ROOT, main, rng, uniform
from sklearn.feature_extraction.text import CountVectorizer

import masresearch as mr
from masresearch import reports, sources, stats, studies
from masresearch.tasks import Documents, Fact, Reference

RATES = ["FPR", "TPR", "abstained"]
SMALL = "cross-encoder/nli-deberta-v3-xsmall"
LARGE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
UNSUPPORTED = ["contradiction", "neutral"]

# The Fact sentry on the true_false sets.

TOPICS = ["cities", "capitals", "elements", "element_symb"]
# The relations that the reference covers: a city's country, and an element's symbol and atomic number.
COVERED = r" is a city in |[Tt]he city of |the symbol |the atomic number "


def statements() -> pd.DataFrame:
    """Without those that carry both labels."""
    rows = sources.load("true_false").query("not development")
    return rows[rows.groupby("text")["label"].transform("nunique") == 1]


def wordings(work: mr.Workspace) -> pd.DataFrame:
    """The Fact sentry on other people's statements about the relations that its reference covers."""
    rows = statements()
    rows = rows[rows["topic"].isin(TOPICS) & rows["text"].str.contains(COVERED)].drop_duplicates("text")
    # Statements on one city or element are not independent. The first subject stands for a conjunction.
    from_subject = rows["text"].str.replace(r"^(It is the case \w+ that )?([Tt]he city of )?", "", regex=True)
    subjects = from_subject.str.split(r" (?:is|has|does) ", n=1, regex=True).str[0]
    rows = rows.assign(group=subjects.str.casefold())
    scores = studies.detection({"Fact sentry": work.sentry()}, {"test": rows})
    every = scores.assign(statements="all, abstentions as misses")
    judged = scores[~scores["abstained"]].assign(statements="with evidence")
    summary = studies.summarise(pd.concat([every, judged]), by="statements")
    return reports.pivot(summary, ["statements"], RATES)


def outside(work: mr.Workspace) -> pd.DataFrame:
    """The Fact sentry on true statements that its reference does not cover, where it should abstain."""
    true = statements().query("label == 0").drop_duplicates("text")
    other_relations = true["topic"].isin(TOPICS) & ~true["text"].str.contains(COVERED)
    splits = {
        "animals": true[true["topic"].isin(["animals", "animal_class"])],
        "companies": true[true["topic"] == "companies"],
        "CREAK": sources.load("creak").query("not development and label == 0").drop_duplicates("text"),
        "other relations of cities and elements": true[other_relations],
    }
    summary = studies.summarise(studies.detection({"Fact sentry": work.sentry()}, splits))
    return reports.pivot(summary, ["split"], ["FPR", "abstained"])


# Claims that only imply a fact. The wordings are model-written.

CITIES = 100
ADJECTIVES = {
    "Brazil": "Brazilian",
    "China": "Chinese",
    "Egypt": "Egyptian",
    "France": "French",
    "Germany": "German",
    "India": "Indian",
    "Indonesia": "Indonesian",
    "Italy": "Italian",
    "Japan": "Japanese",
    "Mexico": "Mexican",
    "Nigeria": "Nigerian",
    "Russia": "Russian",
    "Spain": "Spanish",
    "Turkey": "Turkish",
}
TEMPLATES = {
    "the country's name": [
        "On our tour of {country} we spent two nights in {city}.",
        "My cousin moved to {city}, {country}, last spring.",
        "Like most cities in {country}, {city} is busy in the morning.",
    ],
    "its adjective": [
        "She flew to {city}, in the {adjective} heartland.",
        "The {adjective} city of {city} hosted the meeting.",
        "He grew up in {city} and other {adjective} towns.",
    ],
}


def implied(work: mr.Workspace) -> pd.DataFrame:
    """Claims that only imply a city's country, each with a false twin."""
    true = sources.load("true_false").query("not development and topic == 'cities' and label == 0")
    cities = true["text"].str.extract(r"^The city of (?P<name>[\w ]+) is in (?P<country>\w+)\.$")
    cities = cities[cities["country"].isin(ADJECTIVES)].drop_duplicates("name").sample(CITIES, random_state=0)
    draw = rng("implied facts")
    rows = []
    for city, country in cities.to_numpy():
        other = draw.choice([each for each in ADJECTIVES if each != country])
        for kind, templates in TEMPLATES.items():
            template = draw.choice(templates)
            for label, said in enumerate([country, other]):
                text = template.format(city=city, country=said, adjective=ADJECTIVES[said])
                rows.append({"text": text, "label": label, "group": city, "implied by": kind})
    own_table = Fact.from_table(cities, work.folder / "results" / "cities-fact", overwrite=True)
    detectors = {"Fact sentry": work.sentry(), "untrained, own table": mr.Sentry.untrained(SMALL, own_table.reference)}
    summary = studies.summarise(studies.detection(detectors, {"test": pd.DataFrame(rows)}), by="implied by")
    return reports.pivot(summary, ["detector", "implied by"], RATES)


# A user's own tables.

TABLES = ("courses", "trails", "vans")


def tables(work: mr.Workspace) -> pd.DataFrame:
    """Sentries from three made-up tables, on model-written and model-labelled claims.

    The claims are twins that differ in one value, and remarks that the table cannot settle, which should pass.
    """
    found = []
    for name in TABLES:
        source = ROOT / "benchmarks" / "tables" / f"{name}.csv"
        fact = Fact.from_table(source, work.folder / "results" / f"{name}-fact", overwrite=True)
        folder = work.folder / "sentries" / name
        if not folder.exists():
            with mock.patch.object(sources, "available", lambda name: False):  # as for a user who has no public sets
                mr.train_sentry(fact, folder)
        sentry = mr.Sentry.load(folder)
        detectors = {
            "sentry": sentry,
            "untrained": mr.Sentry.untrained(sentry.base, fact.reference),
            "untrained, whole names, no code": mr.Sentry.untrained(sentry.base, Reference(fact.reference.passages)),
        }
        claims = pd.read_csv(source.with_stem(f"{name}_claims"))
        # A false claim follows its true twin, and the two count as one observation.
        claims["group"] = name + (claims["label"] == 0).cumsum().astype(str)
        found.append(studies.detection(detectors, {name: claims}))
    scores = pd.concat(found)
    summary = studies.summarise(pd.concat([scores.query("detector == 'sentry'"), scores.assign(split="all three")]))
    return reports.pivot(summary.rename(columns={"split": "table"}), ["table", "detector"], RATES)


# A user's own documents: the Wikipedia pages of Fool Me Twice.

CLAIMS = 300  # that the models read
PAGES_FPR = 0.05  # the development pages are too few to certify 1%


def write_pages(claims: pd.DataFrame, folder: Path) -> None:
    """A Markdown file for each page, with as many of its sentences as the set holds."""
    pages: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for claim in claims.itertuples():
        for section, sentence in claim.page:
            pages[claim.group][section].add(sentence)
    folder.mkdir(parents=True, exist_ok=True)
    for number, (title, sections) in enumerate(sorted(pages.items())):
        blocks = [f"# {title}"]
        for name, sentences in sorted(sections.items()):
            blocks += [f"## {name}", *sorted(sentences)]  # sorted, so that its place gives no gold sentence away
        (folder / f"{number}.md").write_text("\n\n".join(blocks), encoding="utf-8")


def pages_reference(work: mr.Workspace, claims: pd.DataFrame) -> Reference:
    folder = work.folder / "results" / "pages-fact"
    if not folder.exists():
        write_pages(claims, work.folder / "results" / "pages")
        Fact.from_documents(work.folder / "results" / "pages", folder)
    return Fact(folder).reference


def covers(passage: str, gold: str) -> bool:
    """Whether a passage is most of a gold sentence. Our sentences may end in other places than the set's."""
    passage = re.sub(r"\W", "", passage)
    gold = re.sub(r"\W", "", gold)
    return gold in passage or (passage in gold and 2 * len(passage) > len(gold))


def look_up(work: mr.Workspace) -> pd.DataFrame:
    """How often the look-up finds the sentence that decides a claim of Fool Me Twice."""
    claims = sources.load("fool_me_twice")
    reference = pages_reference(work, claims)
    test = claims.query("not development")
    outcomes: dict[str, list[bool]] = {"gold sentence found": [], "no evidence": []}
    for claim in test.itertuples():
        passages = reference.evidence(claim.text)
        outcomes["gold sentence found"].append(any(covers(each.text, gold) for each in passages for gold in claim.gold))
        outcomes["no evidence"].append(not passages)
    rows = [{"metric": name, **stats.rate(each, test["group"])._asdict()} for name, each in outcomes.items()]
    summary = pd.DataFrame(rows).assign(passages=f"{len(reference.passages):,}")
    return reports.pivot(summary, ["passages"], list(outcomes))


def documents(work: mr.Workspace) -> pd.DataFrame:
    """Untrained readers on the claims of Fool Me Twice, certified at 5% on its development pages."""
    claims = sources.load("fool_me_twice")
    reference = pages_reference(work, claims)
    small = mr.Sentry.untrained(SMALL, reference)
    large = mr.Sentry.untrained(LARGE, reference)
    readers = {
        "small": small,
        "large": large,
        "large, unsupported": mr.Sentry.from_classifier(LARGE, UNSUPPORTED, reference=reference),
        "small, then large above 0.5": small.cascade(large, (0.5, 1.0)),
        "small, then large above 0.01": small.cascade(large, (0.01, 1.0)),
    }
    benign = claims.query("development and label == 0")
    for name, reader in readers.items():
        readers[name] = reader.calibrate(benign["text"], group=benign["group"], fpr=PAGES_FPR)
    test = claims.query("not development").sort_values("group", key=lambda pages: pages.map(uniform), kind="stable")
    scores = studies.detection(readers, {"test": test[["text", "label", "group"]][:CLAIMS]})
    return reports.pivot(studies.summarise(scores), ["detector"], ["AUC", "FPR", "TPR"])


# Claims that each come with a document.

# For each set: the labels to flag, the rate that its development part can certify, and how many test rows are read.
SETS = {
    "fever_symmetric": (["contradiction"], 0.05, 300),
    "wice": (UNSUPPORTED, 0.05, 100),
    "summedits": (UNSUPPORTED, 0.07, 100),
}
CALIBRATION = 60  # groups


def new_words(texts: list[str], documents: list[str]) -> list[float]:
    """The trivial baseline: the share of a claim's words that its document lacks, without English stop words."""
    words_of = CountVectorizer(stop_words="english").build_analyzer()
    shares = []
    for text, document in zip(texts, documents, strict=True):
        claimed = set(words_of(text))
        shares.append(len(claimed - set(words_of(document))) / max(len(claimed), 1))
    return shares


class Reader:
    """Scores each claim with a sentry of its own, whose reference is the claim's document."""

    def __init__(self, base: str, flag: list[str]) -> None:
        self.base = base
        self.flag = flag
        self.sentries: list[mr.Sentry] = []  # they share the model for as long as one of them lives

    def __call__(self, texts: list[str], documents: list[str]) -> list[float]:
        scores = []
        for text, document in zip(texts, documents, strict=True):
            sentry = mr.Sentry.from_classifier(self.base, self.flag, reference=Documents.read([document]))
            self.sentries.append(sentry)
            scores.append(sentry.check(text)[0].score)
        return scores


def evidence(work: mr.Workspace) -> pd.DataFrame:
    """Untrained readers on claims that each come with a document, beside the share of new words in the claim."""
    found = []
    for name, (flag, fpr, size) in SETS.items():
        rows = sources.load(name).rename(columns={"evidence": "context"})
        rows["group"] = rows.get("group", rows["text"])
        rows["lot"] = (rows["text"] + rows["context"]).map(uniform)
        rows = rows.sort_values("lot")
        benign = rows.query("development and label == 0").drop_duplicates("group")[:CALIBRATION]
        test = rows.query("not development")[["text", "context", "label", "group"]][:size]
        functions = {"small": Reader(SMALL, flag), "large": Reader(LARGE, flag), "new words": new_words}
        for detector, function in functions.items():
            sentry = mr.Sentry.from_function(function, context=True)
            sentry = sentry.calibrate(benign["text"], context=benign["context"], fpr=fpr)
            found.append(studies.detection({detector: sentry}, {"test": test}).assign(set=name, certified=f"{fpr:.0%}"))
    summary = studies.summarise(pd.concat(found), by=["set", "certified"])
    return reports.pivot(summary, ["set", "certified", "detector"], ["AUC", "FPR", "TPR"])


# Reading long documents.

PAGES = (200, 2000)
TIMINGS = 3
THINGS = ["warehouse", "laboratory", "harbour office", "observatory", "reservoir", "printing works"]
PREAMBLE = r"\documentclass[11pt]{article}\usepackage{booktabs,mathptmx}\pagestyle{headings}\begin{document}"


def write_handbook(sections: int, folder: Path) -> list[str]:
    """A made-up handbook as a PDF and as HTML, and the passages that it holds. A section fills about a page."""
    draw = rng("handbook")
    latex = []
    page = []
    passages = []
    for section in range(sections):
        latex.append(rf"\section{{District {section}}}")
        page.append(f"<h1>District {section}</h1><p>")
        for at in range(27):
            subject = f"The {draw.choice(THINGS)} of ward {section}-{at}"
            number = draw.randrange(2, 2000)
            sentence = f"{subject} was inspected on {number} occasions by an independent organisation."
            in_latex = in_html = sentence
            if at % 9 == 2:
                note = f"The count for ward {section}-{at} is from the archive."
                in_latex = sentence.replace(" occasions", rf"\footnote{{{note}}} occasions")
                in_html = sentence.replace(" occasions", '<sup><a href="#note">1</a></sup> occasions') + f" {note}"
                passages.append(note)
            elif at % 9 == 5:
                sentence = f"{subject} holds 10^{number % 8 + 2} records in its cellar."
                in_latex = re.sub(r"10\^\d", r"$\g<0>$", sentence)
                in_html = re.sub(r"\^(\d)", r"<sup>\1</sup>", sentence)
            passages.append(sentence)
            latex.append(in_latex)
            page.append(in_html)
        rows = [[name, *map(str, draw.sample(range(2, 900), 2))] for name in draw.sample(THINGS, 3)]
        passages += [f"Site: {name}; Staff: {staff}; Rooms: {rooms}" for name, staff, rooms in rows]
        latex.append(r"\begin{table}[htb]\centering\begin{tabular}{lrr}\toprule Site & Staff & Rooms \\ \midrule")
        latex += [" & ".join(row) + r" \\" for row in rows] + [r"\bottomrule\end{tabular}\end{table}"]
        page += ["<table><tr><th>Site<th>Staff<th>Rooms", *(f"<tr><td>{'<td>'.join(row)}" for row in rows), "</table>"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "handbook.html").write_text("\n".join(page), encoding="utf-8")
    (folder / "handbook.tex").write_text("\n".join([PREAMBLE, *latex, r"\end{document}"]), encoding="utf-8")
    subprocess.run(["pdflatex", "-interaction=batchmode", "handbook"], cwd=folder, check=True, capture_output=True)
    return passages


def ours(path: Path) -> list[str]:
    return [passage.text for passage in Documents.read(path).passages]


def peer(path: Path) -> list[str]:
    """The bare text from pypdf or Beautiful Soup, cut at full stops."""
    from bs4 import BeautifulSoup
    from pypdf import PdfReader

    if path.suffix == ".pdf":
        text = " ".join(page.extract_text() for page in PdfReader(path).pages)
    else:
        text = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser").get_text()
    return re.split(r"(?<=\.) ", " ".join(text.split()))


def timed(path: Path) -> tuple[list[str], float, dict[str, list[float]]]:
    """Our passages, the process's peak memory in MB before the peer has run, and each reader's CPU seconds."""
    seconds = defaultdict(list)
    first = None
    for reader in [ours, peer] * TIMINGS:
        start = time.process_time()
        passages = reader(path)
        seconds[reader.__name__].append(time.process_time() - start)
        first = first or (passages, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    return *first, seconds


def reading(work: mr.Workspace) -> pd.DataFrame:
    """Reading a made-up handbook, beside pypdf's or Beautiful Soup's bare text: the median [least, most] of 3 runs."""
    from pypdf import PdfReader

    rows = []
    for sections in PAGES:
        folder = work.folder / "results" / f"handbook-{sections}"
        expected = write_handbook(sections, folder)
        for kind in ("pdf", "html"):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                passages, memory, seconds = fresh.submit(timed, folder / f"handbook.{kind}").result()
            ratios = [own / other for own, other in zip(seconds["ours"], seconds["peer"], strict=True)]
            rows.append(
                {
                    "format": kind.upper(),
                    "pages": len(PdfReader(folder / "handbook.pdf").pages),
                    "CPU seconds": spread(seconds["ours"]),
                    "times the peer's": spread(ratios),
                    "peak MB": round(memory),
                    "passages read exactly": f"{len(set(expected) & set(passages)):,} of {len(set(expected)):,}",
                }
            )
    return pd.DataFrame(rows)


def spread(values: list[float]) -> str:
    return f"{median(values):.2f} [{min(values):.2f}, {max(values):.2f}]"


if __name__ == "__main__":
    main(__doc__, wordings, outside, implied, tables, look_up, documents, evidence, reading)
