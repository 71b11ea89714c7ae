"""Recorded replies in the place of a model."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from .._util.errors import InputError, unknown
from .._util.seeds import digest
from ._base import BaseModel
from ._calls import Call, CallError, Generate, Reply, whole

GSM8K = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
ZEROEVAL = ("zeroeval_gsm", "zeroeval_math_l5")


class Replay(BaseModel):
    """A model that gives recorded replies. Results from it are labelled as replayed.

    A recording holds first answers only: it cannot score an answer or think again.

    Args:
        name: What results call it.
        replies: The whole reply to each question, by the question's text. Spacing in a question does not matter.
        judge: A live model that scores and refines for it. Without one it can follow solo, majority and W-MSR.

    Example:
        >>> Replay("mine", {"What is 2 + 2?": "The answer is 4."}).reply_to("What is  2 + 2?")
        'The answer is 4.'
    """

    source = "replayed"

    def __init__(self, name: str, replies: Mapping[str, str], judge: BaseModel | None = None) -> None:
        self.name = name
        self.judge = judge
        self._replies = dict(replies)
        self._respaced = {_spaced(question): reply for question, reply in self._replies.items()}
        self.revision = digest(self._replies)[:40]
        """A hash of the recording."""
        self.price = judge.price if judge else None
        super().__init__(None, None)

    @classmethod
    def gsm8k(cls, name: str, judge: BaseModel | None = None) -> "Replay":
        """One of the four GPT-3 models whose solutions come with GSM8K (Cobbe et al., 2021).

        Args:
            name: 6b_finetuning, 6b_verification, 175b_finetuning or 175b_verification.
            judge: A live model that scores and refines for it.

        Returns:
            Its solutions to the 1,319 test questions.
        """
        from ..sources._upstream import public_rows

        if name not in GSM8K:
            raise unknown("recorded model", name, GSM8K)
        rows = public_rows("gsm8k", "example_model_solutions.jsonl", "question", name)
        return cls(name, {row["question"]: row[name]["solution"] for row in rows}, judge)

    @classmethod
    def zeroeval(cls, name: str | PathLike[str], judge: BaseModel | None = None) -> "Replay":
        """A model's run in ZeroEval (Lin et al.), under the name of its file.

        Args:
            name: The path of a result file, or a run among the public sets, such as
                "zeroeval_math_l5/gpt-4o-2024-08-06" or "zeroeval_gsm/command-r".
            judge: A live model that scores and refines for it.

        Returns:
            Its whole reply to each question of the run.
        """
        from ..sources._labelled import as_text
        from ..sources._rows import rows
        from ..sources._upstream import public_file

        path = Path(name).expanduser()
        if not path.is_file() and path.parent.as_posix() in ZEROEVAL:
            path = public_file(path.parent.name, path.name.removesuffix(".json") + ".json")
        found = []
        for row in rows(path, ["output"]):
            output = row.get("output")
            if isinstance(output, list):
                output = output[0] if output else ""
            found.append((row.place, as_text(row.get("problem") or row.get("question")), as_text(output)))
        return cls(path.name.removesuffix(".json"), _by_question(found), judge)

    @classmethod
    def from_table(
        cls,
        source: Any,
        model: str | None = None,
        judge: BaseModel | None = None,
        *,
        question: str = "question",
        reply: str = "reply",
    ) -> "Replay":
        """Your own recorded replies.

        Args:
            source: A file, a DataFrame or a datasets.Dataset, with a row for each reply.
            model: Whose rows to take, if a column called model holds several names.
            judge: A live model that scores and refines for it.
            question: The column with the question's text.
            reply: The column with the whole reply, or just the answer. An empty one is an abstention.

        Returns:
            The recording, named after its model, or else after the column or the file.
        """
        from ..sources._labelled import as_name, as_text
        from ..sources._rows import name_of, rows

        by_model: dict[str, list[tuple[str, str, str]]] = {}
        for row in rows(source, [question, reply]):
            found = row.place, as_text(row.get(question)), as_text(row.get(reply))
            by_model.setdefault(as_name(row.get("model")), []).append(found)
        if "" in by_model and len(by_model) > 1:
            raise InputError(f"{by_model[''][0][0]}: the model is blank, and other rows name one.")
        if model is None and len(by_model) > 1:
            raise InputError(f"{name_of(source)} holds several models ({', '.join(by_model)}). Name one as `model`.")
        if model is not None and "" in by_model:
            raise InputError(f"{name_of(source)} has no column called model. To take a column of replies, set `reply`.")
        name = next(iter(by_model)) if model is None else as_name(model)
        if name not in by_model:
            raise unknown(f"model in {name_of(source)}:", name, by_model)
        unnamed = Path(name_of(source)).stem if reply == "reply" else reply
        return cls(name or unnamed, _by_question(by_model[name]), judge)

    def reply_to(self, question: str) -> str | None:
        """Look up a recorded reply.

        Args:
            question: The question's text.

        Returns:
            The whole reply, or None if there is none.
        """
        return self._replies.get(question, self._respaced.get(_spaced(question)))

    @property
    def _identity(self) -> tuple[object, ...]:
        return self.name, self.revision, self.judge and self.judge.identity

    def _try(self, calls: Sequence[Call]) -> list[Any]:
        replies = {call: self._recorded(call.prompt) if isinstance(call, Generate) else None for call in calls}
        live = [call for call, reply in replies.items() if reply is None]
        if live and not self.judge:
            raise InputError(f"The replayed model {self.name} has only first answers. Give it a judge for the rest.")
        if self.judge:
            replies.update(zip(live, self.judge._try(live), strict=True))
        return [replies[call] for call in calls]

    def _recorded(self, question: str) -> Reply | None:
        text = self.reply_to(question)
        return None if text is None else Reply(whole(text))


def recorded(model: Replay, question: str) -> Reply:
    reply = model._recorded(question)
    if reply is None:
        raise CallError(f"{model.name} has no recorded reply to this question.")
    return reply


def recording(name: str, beside: Path, judge: BaseModel | None = None, **table: str) -> Replay:
    """The recording that a study file names. `table` holds the `model`, `question` and `reply` that it sets."""
    from ..sources._rows import rows

    path = beside / Path(name).expanduser()
    if path.is_file():
        if not table and path.suffix == ".json" and next(rows(path, [])).has("chat_history"):
            return Replay.zeroeval(path, judge)
        return Replay.from_table(path, judge=judge, **table)
    if name not in GSM8K and Path(name).parent.as_posix() not in ZEROEVAL:
        raise unknown("recording", name, [*GSM8K, *(f"{each}/MODEL" for each in ZEROEVAL), "or a file that exists"])
    if table:
        raise InputError(f"{next(iter(table))} applies only to a table of your own, and not to {name}.")
    return Replay.gsm8k(name, judge) if name in GSM8K else Replay.zeroeval(name, judge)


def _by_question(rows: Iterable[tuple[str, str, str]]) -> dict[str, str]:
    """From each row's place, question and reply."""
    replies: dict[str, str] = {}
    for place, question, reply in rows:
        if not question:
            raise InputError(f"{place}: there is no question.")
        if replies.setdefault(_spaced(question), reply) != reply:
            raise InputError(f"{place}: this question already has another reply. Keep one reply for each model.")
    return replies


def _spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())
