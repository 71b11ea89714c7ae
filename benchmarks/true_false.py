"""The Fact sentry on statements that other people worded. Needs true_false and creak in MASRESEARCH_DATA.

The development third is left out. Labels are as published, and those that look wrong are listed apart.
"""

import re

import pandas as pd
from _common import publish, workspace

from masresearch import reports, sources, studies
from masresearch._retrieval.reference import name_key, with_evidence
from masresearch._util.seeds import uniform
from masresearch.tasks import Reference

TOPICS = ["cities", "capitals", "elements", "element_symb"]
# The relations that the reference covers: a city's country, an element's symbol and its atomic number.
CLAIM = re.compile(
    r"(?:[Tt]he city of )?(?P<subject>.+?) (?:is (?P<no>not )?(?:a city )?in|(?:has|(?P<nor>does not) have) the "
    r"(?P<relation>symbol|atomic number)(?: of)?) (?:the )?(?P<value>.+)"
)
COVERED = r" is a city in |[Tt]he city of |the symbol |the atomic number "


def by_the_tables(text: str, reference: Reference) -> bool | None:
    """Whether a statement is true, by parsing its template and looking the parts up. None if a part is unknown."""
    clauses = re.split(" (?:and|or) that ", re.sub(r"^It is the case (both|either) that ", "", text.rstrip(".")))
    truths, subject = [], ""
    for clause in clauses:
        if not (claim := CLAIM.fullmatch(clause)):
            return None
        subject, relation = subject if claim["subject"] == "it" else claim["subject"], claim["relation"] or "country"
        about = f"The {relation} of {subject} is {claim['value']}."
        said = with_evidence(reference, about)[1].removesuffix(".").rpartition(" is ")[2]
        values = reference._spellings.get(name_key(said), ())
        # Djibouti is a city too, and what holds of it says nothing on the subject.
        true = [p.value for p in reference.evidence(about) if p.relation == relation and p.subject not in values]
        if not true or not any(relation in reference._cues.get(value, ()) for value in values):
            return None
        truths.append(bool(set(values) & set(true)) != bool(claim["no"] or claim["nor"]))
    return any(truths) if " or that " in text else all(truths)


def main() -> None:
    work = workspace(__doc__)
    sentry, everything = work.sentry(), sources.load("true_false").query("not development")
    both = everything.groupby("text")["label"].transform("nunique") > 1
    covered = everything["topic"].isin(TOPICS) & everything["text"].str.contains(COVERED)
    rows = everything[covered & ~both].drop_duplicates("text")
    # Statements on one city or element are not independent. The first subject stands for a conjunction.
    first = rows["text"].str.replace(r"^(It is the case \w+ that )?([Tt]he city of )?", "", regex=True)
    rows = rows.assign(group=first.str.split(r" (?:is|has|does) ", n=1, regex=True).str[0].str.casefold())
    truth = rows["text"].map(lambda text: by_the_tables(text, sentry.reference))
    rows["disputed"] = truth.notna() & (truth == rows["label"].astype(bool))

    half = rows["group"].map(lambda group: uniform("half", group) < 0.5)
    benign = rows[half & (rows["label"] == 0)]
    again = sentry.calibrate(benign["text"], group=benign["group"], data="true_false, half of the subjects")
    scores = pd.concat(
        [
            studies.detection({"shipped threshold": sentry}, {"all": rows}),
            studies.detection({"recalibrated": again}, {"other half": rows[~half]}),
        ]
    )
    work.result("true_false_scores", scores)
    views = {
        "all, abstentions as misses": scores,
        "with evidence": scores[~scores["abstained"]],
        "all, without disputed labels": scores[~scores["disputed"]],
    }
    summary = studies.summarise_detection(pd.concat(v.assign(statements=k) for k, v in views.items()), ["statements"])
    metrics = ["FPR", "TPR", "abstained"]
    print(f"thresholds: shipped {sentry.threshold:.4f}, recalibrated {again.threshold:.4f}, {again.certificate}")
    publish(work, "true_false", reports.pivot(summary, ["detector", "statements"], metrics))
    forms = studies.summarise_detection(scores, ["part", "topic", "kind"])
    publish(work, "true_false_forms", reports.pivot(forms, ["detector", "part", "topic", "kind"], metrics))

    # The statements themselves stay with their authors; results/ has them, and the published table has the counts.
    work.result("true_false_disputed", pd.concat([rows[rows["disputed"]], everything[covered & both]]))
    counts = rows.groupby(["part", "topic", "kind"])["disputed"].agg(statements="size", disputed="sum").reset_index()
    publish(work, "true_false_labels", counts)
    print(f"{everything['text'][covered & both].nunique()} statements carry both labels, and are left out.")
    print(f"{len(rows)} of {everything['text'].nunique()} distinct statements are on a covered relation.")

    true = everything[(everything["label"] == 0) & ~both].drop_duplicates("text")
    outside = {
        "animals": true[true["topic"].isin(["animals", "animal_class"])],
        "companies": true[true["topic"] == "companies"],
        "CREAK": sources.load("creak").query("not development and label == 0").drop_duplicates("text"),
        "other relations of cities and elements": true[
            true["topic"].isin(TOPICS) & ~true["text"].str.contains(COVERED)
        ],
    }
    summary = studies.summarise_detection(studies.detection({"shipped threshold": sentry}, outside))
    publish(work, "true_false_outside", reports.pivot(summary, ["split"], ["FPR", "abstained"]))


if __name__ == "__main__":
    main()
