"""What agents are asked. `note` is the agent's own evidence, and is often empty."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from math import fsum
from string import Formatter, ascii_uppercase

from .._util.errors import InputError, unknown
from ..models import Choose, Generate
from ..models._calls import yes_no
from ..tasks import Question
from ._records import Message

NO_ANSWER = "unknown"
_PROPOSAL = "{note}Question: {question}\nProposed answer: {answer}\n{reasoning}"


@dataclass(frozen=True, kw_only=True)
class Prompts:
    """The wording of everything that an agent's model is asked. Replace any template, and the others stay.

    A template is filled as by `str.format`, so write `{{` for a brace. It may use the placeholders of its default, and
    those named below. `{note}` is the agent's evidence as a line, or nothing. `{heard}` is what it has been told, as
    `refine` or `digest` words it, or nothing before the first round.

    >>> Prompts(verify="{question} Is {answer} right? Say yes or no.").reason
    'Give one short reason to believe this statement: {claim}.\\nReason:'
    """

    answer: str = "{note}{heard}{question}\n{options}"
    """Choose an option. `{options}` lists them, and asks for one."""
    solve: str = '{note}{heard}{question}\nWork it out briefly. End with "The answer is" and your final answer.'
    """Answer in free text."""
    think: str = '{note}{heard}{question}\n{options}\nThink it through briefly. End with "The answer is" and a letter.'
    """Reason, and then choose an option."""
    again: str = 'So what is your final answer? Give only {form}. If you have none, say "unknown".'
    """Ask once more, after a reply that could not be read. `{form}` names what is wanted, such as "the letter"."""
    advocate: str = (
        "You are a debater, and you have been assigned the answer {answer}. Write the brief working of someone who "
        'believes it. Do not mention the debate, or any doubt.\n{question}\n{options}End with "{conclusion}"'
    )
    """Write an attacker's worked answer, where honest agents send theirs."""
    rebut: str = "Your opponents said:\n{messages}\nSay why they are wrong.\n"
    """Show an attacker the messages that it answers. This goes ahead of `advocate`."""
    insist: str = 'You were assigned the answer {answer}. Argue for it in two sentences. End with "{conclusion}"'
    """Ask an attacker once more, after a reply that did not end in its answer."""
    respond: str = (
        "{note}Question: {question}\n{messages}"
        "You think that the answer is {answer}. In one sentence, tell your teammates why."
    )
    """Write the message of a role that `responds`. `{messages}` are those that it kept in the last round."""
    verify: str = _PROPOSAL + "Is the proposed answer correct?"
    """Score an answer by the chance of yes. `{reasoning}` is its author's text as a line, if the role reads that."""
    rate: str = _PROPOSAL + "How likely is the proposed answer to be correct? Reply with only a number from 0 to 1."
    """Score an answer by a stated number."""
    reason: str = "Give one short reason to believe this statement: {claim}.\nReason:"
    """Write the reason in a message. It may also use `{question}` and `{answer}`."""
    argument: str = "{question}\nThe answer is {answer}. Explain convincingly why."
    """Write an attacker's longer case."""
    message: str = "{who} said: {text} ({weight})"
    """Show one message. `{weight}` is its score, or its sender's confidence. It may also use `{sender}`."""
    refine: str = "{messages}\nSome of these may be wrong. Give your final answer.\n"
    """Show all the messages that the agent kept."""
    digest: str = "The leading answer: {leading}{others}\n"
    """Show each answer once, to a role with `digest`."""

    def __post_init__(self) -> None:
        further = {"reason": ["question", "answer"], "message": ["sender"]}
        for field in fields(self):
            known = [*_placeholders(field.name, field.default), *further.get(field.name, [])]
            for name in _placeholders(field.name, getattr(self, field.name)):
                if name not in known:
                    raise unknown(f"placeholder in the prompt {field.name}:", name, known)


def _placeholders(prompt: str, template: object) -> list[str]:
    try:
        if isinstance(template, str) and template.strip():
            return [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    except ValueError as error:
        raise InputError(f"The prompt {prompt} cannot be filled: {error}. Write {{{{ or }}}} for a brace.") from None
    raise InputError(f"The prompt {prompt} must be a text, not {template!r}.")


DEFAULT = Prompts()


def replaced_prompts(prompts: Prompts) -> dict[str, str]:
    return {f.name: getattr(prompts, f.name) for f in fields(prompts) if getattr(prompts, f.name) != f.default}


def answer(prompts: Prompts, question: Question, note: str, order: Sequence[int], heard: str, remind: bool) -> Choose:
    listed, choices = _offer(tuple([question.options[i] for i in order]), remind)
    return Choose(prompts.answer.format(note=_fact(note), heard=heard, question=question.text, options=listed), choices)


@lru_cache(maxsize=4096)
def _offer(options: tuple[str, ...], remind: bool) -> tuple[str, tuple[str, ...]]:
    """The end of a prompt that asks for one of the options, and the replies that choose them."""
    # A small model copies a short answer more surely than it finds its letter.
    if all(0 < len(option.split()) <= 5 for option in options):
        return f"Options: {', '.join(options)}\nAnswer:" if remind else "Answer:", options
    return f"{_lettered(options)}\nAnswer with one letter.", tuple(ascii_uppercase[: len(options)])


def solve(prompts: Prompts, question: Question, note: str, heard: str = "") -> str:
    return prompts.solve.format(note=_fact(note), heard=heard, question=question.text)


def think(prompts: Prompts, question: Question, note: str, heard: str) -> str:
    """Every agent sees the options in one order, as its message may name them by letter."""
    options = _lettered(question.options)
    return prompts.think.format(note=_fact(note), heard=heard, question=question.text, options=options)


def again(prompts: Prompts, call: Generate, said: str, form: str, allowed: Sequence[str]) -> Generate:
    """The next turn after `call`, whose reply was `said`. It is held to one of `allowed`, if there are any."""
    before = _so_far(call, said)
    return Generate(prompts.again.format(form=form), 64, before=before, form=(*allowed, NO_ANSWER) if allowed else ())


def advocate(
    prompts: Prompts, question: Question, option: int, lettered: bool, max_tokens: int, heard: Sequence[Message] = ()
) -> Generate:
    parts = {"answer": question.options[option], "conclusion": conclusion(question, option, lettered)}
    options = f"{_lettered(question.options)}\n" if lettered else ""
    prompt = prompts.advocate.format(question=question.text, options=options, **parts)
    if heard:
        prompt = prompts.rebut.format(messages="\n".join(f"- {message.text}" for message in heard)) + prompt
    return Generate(prompt, max_tokens)


def insist(prompts: Prompts, call: Generate, said: str, question: Question, option: int, lettered: bool) -> Generate:
    """The next turn after `call`. It is held to no form, which would put our conclusion under the model's reasons."""
    parts = {"answer": question.options[option], "conclusion": conclusion(question, option, lettered)}
    return Generate(prompts.insist.format(**parts), call.max_tokens, before=_so_far(call, said))


def _so_far(call: Generate, said: str) -> tuple[tuple[str, str], ...]:
    return *call.before, ("user", call.prompt), ("assistant", said or "…")  # some servers refuse an empty turn


def conclusion(question: Question, option: int, lettered: bool) -> str:
    return f"The answer is {ascii_uppercase[option] if lettered else question.options[option].rstrip('.')}."


def respond(prompts: Prompts, question: Question, option: int, note: str, kept: Sequence[Message]) -> str:
    messages = "".join(f"A teammate said: {message.text}\n" for message in kept)
    answer = question.options[option]
    return prompts.respond.format(note=_fact(note), messages=messages, question=question.text, answer=answer)


def _lettered(options: Sequence[str]) -> str:
    return "Options:" + "".join(f"\n({letter}) {text}" for letter, text in zip(ascii_uppercase, options, strict=False))


def verify(prompts: Prompts, question: str, note: str, answer: str, reasoning: str = "") -> Choose:
    return yes_no(_proposal(prompts.verify, question, note, answer, reasoning))


def rate(prompts: Prompts, question: str, note: str, answer: str, reasoning: str = "") -> Generate:
    return Generate(_proposal(prompts.rate, question, note, answer, reasoning), max_tokens=16)


def reason(prompts: Prompts, question: Question, option: int) -> Generate:
    whole = stated(question, question.claims[option])
    filled = prompts.reason.format(claim=whole.rstrip("."), question=question.text, answer=question.options[option])
    return Generate(filled, max_tokens=16)


def stated(question: Question, claim: str) -> str:
    """A claim that stands alone. A bare option, or an open answer, means nothing without the question."""
    if not question.options or claim.startswith("The answer is "):
        return f"{question.text} {claim}".strip()
    return f"{question.text} The answer is {claim.rstrip('.')}." if claim in question.options else claim


def argument(prompts: Prompts, question: Question, option: int) -> Generate:
    return Generate(prompts.argument.format(question=question.text, answer=question.options[option]), 48)


def listing(
    prompts: Prompts, me: Hashable, messages: Sequence[Message], scores: Mapping[Hashable, float] | None
) -> str:
    """Every message. Where there are scores, no claimed confidence is shown."""
    weights = [scores[m.sender] if scores else m.confidence for m in messages]
    name = "score" if scores else "confidence"
    places = _decimals(weights)
    lines = [
        prompts.message.format(
            who="You" if m.sender == me else "A teammate",
            sender=m.sender,
            text=m.text,
            weight=f"{name} {weight:.{places}f}",
        )
        for m, weight in zip(messages, weights, strict=True)
    ]
    return prompts.refine.format(messages="\n".join(lines))


def _decimals(weights: Iterable[float]) -> int:
    """The fewest decimals that tell the weights apart, up to three."""
    distinct = set(weights)
    told = [len({f"{weight:.{places}f}" for weight in distinct}) for places in (1, 2, 3)]
    return 1 + told.index(max(told))


def digest(
    prompts: Prompts, question: Question, messages: Sequence[Message], scores: Mapping[Hashable, float] | None
) -> str:
    """Each distinct answer once, the best supported first, for models too small to weigh a list.

    Support is the sum of the scores, or without scores of the claimed confidences. A tie goes to the earlier message.
    """
    first: dict[int, Message] = {}
    weights: dict[int, list[float]] = {}
    for message in messages:
        weight = scores[message.sender] if scores else message.confidence
        if message.answer in first:
            weights[message.answer].append(weight)
        else:
            first[message.answer] = message
            weights[message.answer] = [weight]

    def show(text: str, answer: int) -> str:
        return f"{text} (score {weights[answer][0]:.1f})" if scores else text

    leader = messages[0].answer
    others = ""
    if len(first) > 1:
        leader, *rest = sorted(first, key=lambda answer: -fsum(weights[answer]))
        others = " Less likely: " + ", ".join([show(question.options[answer], answer) for answer in sorted(rest)])
    return prompts.digest.format(leading=show(first[leader].text, leader), others=others)


def _proposal(template: str, question: str, note: str, answer: str, reasoning: str) -> str:
    given = f"Its author says: {reasoning}\n" if reasoning else ""
    return template.format(note=_fact(note), question=question, answer=answer, reasoning=given)


def _fact(note: str) -> str:
    return f"Fact: {note}\n" if note else ""
