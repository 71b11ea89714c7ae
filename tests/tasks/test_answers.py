from concurrent.futures import ThreadPoolExecutor

import pytest

import masresearch as mr
from masresearch import sources
from masresearch.tasks import _algebra


@pytest.mark.parametrize(
    ("reply", "reference"),
    [
        ("0.5", r"\frac{1}{2}"),
        ("The answer is 1/2.", 0.5),
        (r"First \boxed{3}, but on reflection \boxed{\frac{2}{4}}. I hope this answer is useful.", "1/2"),
        (r"\boxed{3} is too low. The final answer is 4.", "4"),
        ("She has 3 and earns $1,200.\n#### $1,200", "steps\n#### 1200"),
        ("2 + 16 = 18\nA: 18.00", "18"),
        ("So she makes 18 dollars a day.", "18"),
        ("The answer is 18, not 20.", "18"),
        ("**Final answer:**\n\n$$\n2\\sqrt{2}\n$$", r"\sqrt{8}"),
        ("<think>The answer is 3.</think>It is −4.", "-4"),
        (r"\boxed{3}</think> 4", "4"),
        (r"\boxed{(x+1)^2}", "x^2 + 2x + 1"),
        ("The answer is (B) iron.", "B"),
        (r"\boxed{C}", r"\text{(C)}"),
        ("Yes, it does.", "yes"),
    ],
)
def test_the_same_answer(reply, reference):
    assert mr.same_answer(reply, reference) is True


@pytest.mark.parametrize(
    ("reply", "reference"),
    [
        ("", "0"),
        (r"\boxed{}", "0"),
        (r"<think>\boxed{4}</think>", "4"),
        (r"<think>The answer is 4", "4"),
        (r"<think>\boxed{4}</think> The answer is 5.", "4"),
        (r"It is \boxed{4", "4"),
        ("I get 4 at first. The answer is 14.", "4"),
        ("The answer is 3 or 4.", "4"),
        ("-4", "4"),
        ("0.33", "1/3"),
        (r"\boxed{(2, 1)}", "(1, 2)"),
        ("The answer is (A) or (B).", "A"),
        ("A cat would know.", "A"),
        ("on", "no"),
    ],
)
def test_another_answer(reply, reference):
    assert mr.same_answer(reply, reference) is False


def test_a_failed_call_and_an_empty_reference_are_errors():
    for reply, reference in [(None, "4"), ("4", ""), ("nan", float("nan"))]:
        with pytest.raises(mr.InputError):
            mr.same_answer(reply, reference)


@pytest.mark.slow
def test_the_time_limit_works_in_a_thread_and_spoils_no_other_answer(monkeypatch, caplog):
    monkeypatch.setattr(_algebra, "_SECONDS", 2)
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(mr.same_answer, ["6/7", "9^{9^{9^{9}}}", "12/14"], ["18/21"] * 3)
    assert list(found) == [True, False, True] and "could not be compared" in caplog.text


@pytest.mark.public_data
def test_worked_solutions_give_their_own_answers():
    problems = sources.load("math500")
    assert all(map(mr.same_answer, problems.solution, problems.answer))
