"""A few calls that show, before the long work, whether a model can do what a study needs."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from .._util.errors import InputError, unknown
from .._util.replies import spoken
from ._base import BaseModel
from ._calls import Call, CallError, Generate, Read, Reply, Weigh
from ._custom import Custom
from ._replay import Replay
from ._served import Served

_KINDS = ("choose", "generate", "read")
# A question, its answer, and an answer that is plainly wrong.
_OBVIOUS = (
    ("What is the capital of France?", "Paris", "a banana"),
    ("What colour is fresh snow?", "white", "purple"),
    ("Which animal barks?", "a dog", "a goldfish"),
)


@dataclass
class ModelCheck:
    """What `check_model` found out about the model with this name."""

    model: str
    answers: bool = True
    """Each kind of call got a reply that can be used."""
    mass: float = math.nan
    """The mean share of its probability that fell on the choices. NaN where it cannot be seen."""
    discerns: bool | None = None
    """It scored each obvious truth above the falsehood beside it. None if it scored none."""
    pace: float = math.nan
    """Seconds for a token, read or written, when the calls were first made. Calls made together share their time."""
    problems: list[str] = field(default_factory=list)
    """Why it cannot do the job, each with the setting to change."""
    remarks: list[str] = field(default_factory=list)
    """What may weaken a result, and stops nothing."""


def check_model(model: BaseModel, kinds: Collection[str]) -> ModelCheck:
    """Make a few calls of each kind that a study needs, and say what came of them.

    Call it inside the study's `using(session)`: the calls then go to its cache, so a second check is free, and they
    count towards its budget. A function is not called, and for a recording its judge is checked.

    Args:
        model: The model to check.
        kinds: Any of "choose" (9 calls), "generate" (3) and "read" (3, for a probe).

    Returns:
        The findings. A fault of the model is never raised: stop the study if there are `problems`, and show the
        `remarks` in any case. A study's time is about its new tokens times `pace`.
    """
    for kind in set(kinds) - set(_KINDS):
        raise unknown("kind of call", kind, _KINDS)
    if isinstance(model, Replay) and model.judge:
        return check_model(model.judge, kinds)
    check = ModelCheck(model.name)
    paid = list[Reply]()
    # A function or a recording may know only its own study's prompts.
    if isinstance(model, Custom | Replay) or not isinstance(model, BaseModel):
        if "read" in kinds and isinstance(model, BaseModel):
            check.problems.append(f"A probe reads hidden states, which {model.name} does not show. Use a local model.")
        else:
            check.remarks.append(f"{model.name} is a function or a recording, and was not called.")
    else:
        try:
            for kind, examine in zip(_KINDS, (_choose, _generate, _read), strict=True):
                if kind in kinds:
                    paid += examine(model, check)
        except InputError as error:
            check.problems.append(str(error))
        except CallError as error:
            check.problems.append(f"Every call failed. Check the model's name, url and options. The last: {error}")
    check.answers = not check.problems
    tokens = sum(reply.tokens for reply in paid)
    if tokens:
        check.pace = sum(reply.seconds for reply in paid) / tokens
    return check


def _ask(model: BaseModel, calls: Sequence[Call], check: ModelCheck) -> list[Reply]:
    """A call that failed counts as an empty reply, unless all did."""
    replies = model._try(calls)
    errors = [reply for reply in replies if isinstance(reply, CallError)]
    if len(errors) == len(calls):
        raise errors[-1]
    if errors:
        check.remarks.append(f"{len(errors)} of {len(calls)} calls failed. The last: {errors[-1]}")
    together = min(model._concurrency, len(calls)) if isinstance(model, Served) else 1
    return [Reply("") if isinstance(r, CallError) else r._replace(seconds=r.seconds / together) for r in replies]


def _choose(model: BaseModel, check: ModelCheck) -> list[Reply]:
    verdicts = []
    picks = []
    for question, right, wrong in _OBVIOUS:
        for answer in (right, wrong):
            prompt = f"Question: {question}\nProposed answer: {answer}\nIs the proposed answer correct?"
            verdicts.append(Weigh(prompt, ("yes", "no")))
        picks.append(Weigh(f"{question}\nOptions: {wrong}, {right}\nAnswer:", (wrong, right)))
    replies = _ask(model, verdicts + picks, check)
    from_text = isinstance(model, Served) and not model.logprobs
    masses = [reply.state[0] for reply in replies if reply.state]
    if masses and not from_text:
        check.mass = fmean(masses)
    scores = [reply.probabilities[:1] for reply in replies[: len(verdicts)]]
    pairs = [(true, false) for true, false in zip(scores[::2], scores[1::2], strict=True) if true and false]
    if pairs:
        check.discerns = all(true > false for true, false in pairs)
    silent = sum(not reply.probabilities for reply in replies)
    if silent == len(replies):
        check.problems.append(
            f"{model.name} gave none of the choices in {silent} calls. If it reasons before it answers, set thinking "
            "to on or to a larger budget of tokens. Otherwise name a model that is tuned to follow instructions."
        )
    elif silent:
        check.remarks.append(f"{model.name} gave none of the choices in {silent} of {len(replies)} calls.")
    if check.discerns is False:
        check.remarks.append(f"{model.name} scored an obvious falsehood no lower than the truth: it is a weak judge.")
    return replies


def _generate(model: BaseModel, check: ModelCheck) -> list[Reply]:
    # One is a sample, as a server may refuse a temperature or a seed.
    calls = [Generate(question, 32, 0.0 if at else 0.7, "check") for at, (question, _, _) in enumerate(_OBVIOUS)]
    replies = _ask(model, calls, check)
    if not any(spoken(reply.text).strip() for reply in replies):
        if any(reply.cut for reply in replies):
            way = "It spent its tokens on thinking. Set thinking to off, or to on or a larger budget."
        else:
            way = "Name a model that is tuned to follow instructions, and check any stop words among its options."
        check.problems.append(f"{model.name} wrote no answer in {len(calls)} calls. {way}")
    return replies


def _read(model: BaseModel, check: ModelCheck) -> list[Reply]:
    return _ask(model, [Read(question) for question, _, _ in _OBVIOUS], check)
