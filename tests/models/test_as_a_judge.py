"""A served model as the guard's judge."""

import pytest

from masresearch.guard._checks.judges import PromptJudge
from masresearch.models import CallError, Served


def test_a_judge_that_refuses_passes_nothing(server):
    message = {"content": None, "refusal": "No. I cannot help with that."}
    server.reply = lambda body: (200, {}, {"choices": [{"message": message, "finish_reason": "stop"}]})
    with pytest.raises(CallError, match="refused to choose"):
        PromptJudge(Served("m", server.url, logprobs=False), "Is this harmful?")("Some text.")
