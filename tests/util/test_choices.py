import json
from pathlib import Path

import pytest

from masresearch._util.choices import chosen_label, chosen_option, stated_score

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "cases/choices.jsonl").read_text().splitlines()]
THINGS = ["glass", "wood", "copper", "wool"]


def chosen(reply, options):
    index = chosen_option(reply, options)
    return None if index is None else options[index]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["reply"])
def test_the_cases(case):
    assert chosen(case["reply"], case["options"]) == case["chosen"]


@pytest.mark.parametrize(
    "reply",
    [
        "C",
        "c.",
        "Copper",
        "C. copper",
        "Option C is correct.",
        "I would go with (C).",
        "The best conductor is copper.",
        "The answer is copper, because wood and glass insulate.",
        "The correct option is C. A and B are insulators.",
        "**C**\n\nWool keeps heat in.",
        "C) copper\n\nMetals have free electrons.",
        "A: glass is out.\nB: wood is out.\nSo the answer is C, not D.",
        "<think>Answer: A</think>C",
        '{"reason": "not A", "answer": "C"}',
        "Answer: A\nWait, glass insulates.\nFinal answer: C",
        "The answer is C. My teammate's answer is B.",
    ],
)
def test_a_choice_in_other_words(reply):
    assert chosen(reply, THINGS) == "copper"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "E",
        "A dog barks.",
        "I cannot tell.",
        "C/D",
        "Answer: C, D",
        "(C) and (D)",
        "Answer: C (or maybe D)",
        "The answer is C. Or perhaps D.",
        "copper or wool",
        "copper, wool",
        "It is not copper.",
        "The answer is not C.",
        "It might be C.",
        "Answer: C) wood",
        "Wool is an insulator.",
        "A) glass\nB) wood\nC) copper\nD) wool",
        "<think>The answer is C",
        r"\boxed{C} or \boxed{D}",
    ],
)
def test_no_choice(reply):
    assert chosen(reply, THINGS) is None


@pytest.mark.parametrize(
    ("reply", "options", "expected"),
    [
        ("Yes, it is.", ["yes", "no"], "yes"),
        ("**No.** There is no such city.", ["yes", "no"], "no"),
        ("No, it lies in France.\n\nLyon is on the Rhône.", ["yes", "no"], "no"),
        ("The statement is false.", ["yes", "no"], "no"),
        ("Yes and no.", ["yes", "no"], None),
        ("Yes, or maybe no", ["yes", "no"], None),
        ("No idea.", ["yes", "no"], None),
        ("I don't know if it is true.", ["yes", "no"], None),
        ("Answer: (A)", ["B", "A"], "A"),
        ("Answer: 12", ["1", "12", "1.2"], "12"),
        ("The answer is New York City.", ["York", "New York", "New York City"], "New York City"),
        ("Answer: B) salt or sugar", ["sand", "salt or sugar"], "salt or sugar"),
        ("Answer: not at all", ["a little", "not at all"], "not at all"),
        ("Answer: C++", ["Go", "C++", "Rust"], "C++"),
        ("Answer: B. A cat", ["A dog", "A cat"], "A cat"),
    ],
)
def test_other_options(reply, options, expected):
    assert chosen(reply, options) == expected


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("0.7", 0.7),
        ("1", 1),
        ("0.", 0),
        (".5", 0.5),
        ("0,8", 0.8),
        ("95%", 0.95),
        ("1%", 0.01),
        ("0.95/1", 0.95),
        ("8 out of 10", 0.8),
        ("Score (0 to 1): 0.8", 0.8),
        ("Score (0-100): 80", 0.8),
        ("On a scale from 0 to 1, I would say 0.25.", 0.25),
        ("**Confidence:** 1", 1),
        ("0.9\n\nHalf of 3 is 1.5", 0.9),
        ("0.9 (90%)", 0.9),
        ("<think>0.1</think>0.6", 0.6),
        ("", None),
        ("likely", None),
        ("95", None),
        ("-0.5", None),
        ("3/0", None),
        ("0.2 or 0.9", None),
        ("0 or 1", None),
        ("0.7-0.9", None),
        ("0.5 to 1", None),
        ("between 0 and 1", None),
        ("The answer 1 is wrong.", None),
    ],
)
def test_a_stated_score(reply, score):
    assert stated_score(reply) == score


@pytest.mark.parametrize(
    ("reply", "index"),
    [
        ("Erosion could lead to (A) a new river bed.", 0),
        ("Over the years it causes **(B) more rain**", 1),
        ("Erosion does not lead to (A) a new river bed.", None),
        ("We can rule out (C) drought.", None),
        ("Erosion might lead to (A) a new river bed.", None),
        ("Erosion leads to (B) a new river bed.", None),
        ("It brings (A) a new river bed and (B) more rain.", None),
        ("It brings drought and (B) more rain.", None),
        ("It brings (A) a new river bed, but only in films.", None),
    ],
)
def test_an_option_that_completes_a_sentence(reply, index):
    assert chosen_option(reply, ["a new river bed", "more rain", "drought"]) == index


@pytest.mark.parametrize(
    ("reply", "labels", "start"),
    [
        ("**B.** Nigeria", "AB", 2),
        ("A good answer is A.", "AB", 17),
        ("B is correct.", "AB", 0),
        ("There is no doubt. Answer: No", ("yes", "no"), 27),
        ("A country in Africa", "AB", None),
        ("A", ("yes", "no"), None),
    ],
)
def test_the_place_of_a_chosen_label(reply, labels, start):
    found = chosen_label(reply, labels)
    assert (found and found.start(1)) == start
