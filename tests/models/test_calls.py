import copy

import pytest

from masresearch.models import Choose, Custom, Generate, Served
from masresearch.models._calls import Read, chance_of_yes, with_system, yes_no

YES_NO = Choose("Is it?", ("yes", "no"))


@pytest.mark.parametrize("call", [YES_NO, Generate("Hi"), Read("Hi")])
def test_a_system_prompt_makes_another_call(call):
    assert with_system(call, "") is call and call.before == ()
    calls = [call, with_system(call, "Be kind."), with_system(call, "Be brief.")]
    assert calls[1].before == (("system", "Be kind."),) and isinstance(calls[1], type(call))
    assert calls[0] != calls[1] != calls[2] and len({*calls, *copy.deepcopy(calls)}) == 3
    assert len(set(map(Served("m", "http://localhost:1/v1")._key, calls))) == 3
    assert with_system(calls[1], "Be brief.").before == (("system", "Be brief.\n\nBe kind."),)


def test_a_system_prompt_reaches_a_server_and_a_function(server):
    server.reply = lambda body: server.completion("yes", top={"yes": 0.9, "no": 0.1})
    calls = [with_system(yes_no("Is it?"), "Be kind."), yes_no("Is it?")]
    (reply,) = Served("m", server.url).run(calls[:1])
    assert chance_of_yes(reply) == pytest.approx(0.9)
    assert server.requests[0]["messages"][0] == {"role": "system", "content": "Be kind."}
    model = Custom("m", lambda call: (1, 0) if call.before else (0, 1))
    assert [chance_of_yes(reply) for reply in model.run(calls)] == [1, 0]
