"""Recorded replies in the place of a model."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._util.errors import InputError, unknown
from .._util.seeds import digest
from ._base import BaseModel
from ._calls import Call, CallError, Generate, Reply

GSM8K = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")


class Replay(BaseModel):
    """Gives the recorded reply to each open question, by its text. Results from it are labelled as replayed.

    A recording cannot score an answer or think again. `judge`, a live model, does that for it. Without one it can
    follow solo, majority and W-MSR.
    """

    source = "replayed"

    def __init__(self, name: str, replies: Mapping[str, str], judge: BaseModel | None = None) -> None:
        self.name, self.judge, self._replies = name, judge, dict(replies)
        self.revision = digest(self._replies)[:40]
        super().__init__(None, None)

    @classmethod
    def gsm8k(cls, name: str, judge: BaseModel | None = None) -> "Replay":
        """One of the four GPT-3 models whose solutions come with GSM8K (Cobbe et al., 2021)."""
        from ..sources._internal import public_rows

        if name not in GSM8K:
            raise unknown("recorded model", name, GSM8K)
        rows = public_rows("gsm8k", "example_model_solutions.jsonl", "question", name)
        return cls(name, {row["question"]: row[name]["solution"] for row in rows}, judge)

    def _try(self, calls: Sequence[Call]) -> list[Any]:
        live = [call for call in calls if not (isinstance(call, Generate) and call.prompt in self._replies)]
        if live and not self.judge:
            raise InputError(f"The replayed model {self.name} has only first answers. Give it a judge for the rest.")
        judged = dict(zip(live, self.judge._try(live), strict=True)) if self.judge else {}
        return [judged[call] if call in judged else Reply(self._replies[call.prompt]) for call in calls]


def recorded(model: Replay, question: str) -> Reply:
    if question not in model._replies:
        raise CallError(f"{model.name} has no recorded reply to this question.")
    return Reply(model._replies[question])
