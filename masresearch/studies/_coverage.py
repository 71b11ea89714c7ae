"""A reference is knowledge too: what it alone can answer, and a copy that knows less."""

from .._util.errors import InputError
from .._util.seeds import rng
from ..tasks import Question, Reference, Task


def covering(reference: Reference, task: Task, share: float, seed: int) -> Reference:
    """The reference without what it holds on all but a seeded share of the questions."""
    if share == 1:
        return reference
    if not all(question.subject for question in task.questions):
        raise InputError(f"Coverage below 1 needs questions that name their subject, and {task.name!r} has others.")
    questions = rng("coverage", seed).sample(task.questions, len(task.questions))
    size = round(share * len(questions))
    # The options go too: "Paris is in France" would give the capital of France away.
    gone = {name for question in questions[size:] for name in (question.subject, *question.options)}
    return reference.without(gone - {question.subject for question in questions[:size]})


def look_up(reference: Reference | None, question: Question) -> int | None:
    """The one option whose claim stands in the reference, if there is one."""
    known = {p.text for claim in question.claims for p in reference.evidence(claim)} if reference else set()
    found = [i for i, claim in enumerate(question.claims) if claim in known]
    return found[0] if len(found) == 1 else None
