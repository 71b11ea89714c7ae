"""Each kind of reference, with wordings that must be accepted and wordings that must not."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masresearch import same_answer
from masresearch._util.replies import final_answer
from masresearch.tasks import _mathematics
from masresearch.tasks._answers import compare, kind_of, number

CASES = [json.loads(line) for line in (Path(__file__).parents[1] / "cases/grading.jsonl").read_bytes().splitlines()]
PIECES = [
    *"0139 .,:-/$%()[]{}^=*°½²√\n\\",
    "**",
    " or ",
    " km",
    " degC",
    " per ",
    " hours ",
    " May ",
    " pm",
    "e999",
    "Answer: ",
]
PIECES += [r"\boxed{", r"\frac", '"answer": ', "2021", " million", " nan", " dB", "A", "yes"]
# reference: its kind, right replies, wrong replies
WORDINGS = {
    "B": (
        "letter",
        ["I pick option B.", "(b)", "So the best choice is **B**: neon.", "B\n\nNeon is a gas."],
        ["B or C", "Not B", "B12", "Answer: B and D", "Both", "B?"],
    ),
    "no": (
        "yes/no",
        ["No, it is a gas.", "Answer: FALSE", "So the claim is false."],
        ["No idea", "Nobody knows.", "no or yes", "Yes, there is no doubt.", "It is not false."],
    ),
    "Paris": (
        "text",
        [
            "paris",
            "The capital of France is Paris.",
            "Paris is the capital.",
            "Answer: Paris, on the Seine",
            "Paris, France",
        ],
        [
            "Paris or Lyon",
            "Paris, Lyon",
            "It is not Paris.",
            "Paris Hilton",
            "Sirap",
            "Perhaps it is Paris.",
            "Paris and Rome",
        ],
    ),
    "St. Louis": ("text", ["The answer is St. Louis. It lies in Missouri."], ["The answer is St. Paul."]),
    "The Beatles": ("text", ["Beatles", 'The answer is "the Beatles".'], ["The Beatles' manager"]),
    "Apollo 11": ("text", ["It was Apollo 11."], ["11", "Gemini 11", "Apollo 13"]),
    "3 Musketeers": ("text", ["The 3 Musketeers"], ["3"]),
    "CO2": ("text", [r"\boxed{\text{CO2}}"], ["2", "OC2", "CO"]),
    "C++": ("text", ["Answer: C++"], ["C", "C#"]),
    "on": ("text", ["On."], ["no"]),
    "2021-03-04": (
        "date",
        ["4 March 2021", "It opened on March 4th, 2021.", "2021/3/4", "Thursday, Mar 4 2021"],
        ["2021-04-03", "2014", "March 2021", "4 March", "03/04/2021", "before 4 March 2021", "4 or 5 March 2021"],
    ),
    "25/12/2020": ("date", ["December 25, 2020", "12/25/2020"], ["25/12/2021", "31/02/2020"]),
    "03/04/2021": ("date", ["3/4/2021"], ["04/03/2021", "4 March 2021"]),
    "July 1969": ("date", ["20 July 1969"], ["June 1969", "1969"]),
    "4 July": ("date", ["4 July 1776", "july 4th"], ["July 1776", "5 July"]),
    "25/12/99": ("date", ["1999.12.25"], ["25 December 2099"]),
    "10:30:15": ("time", ["10:30:15 AM"], ["10:30", "10:30:15 PM"]),
    "1.5 W": ("quantity", ["1500 mW"], ["1500 MW"]),
    "40": ("mathematics", ["forty"], ["forty-two", "fourteen"]),
    "9:30 pm": (
        "time",
        ["21:30", "It ends at 9:30 P.M.", r"\boxed{9:30\text{ p.m.}}"],
        ["9:30", "9:30 am", "after 9:30 pm"],
    ),
    "10:30": ("time", ["10:30 am", "10:30:00"], ["1/3", "1:3", "10:30 or 11:00", "10.5"]),
    "12 pm": ("time", ["noon", "12:00"], ["12 am", "midnight"]),
    "3-1": ("code", ["The score was 3–1.", "3 - 1"], ["4-2", "2", "1-3", "3-1 or 2-0"]),
    "1.10.2": ("code", ["Answer: 1.10.2"], ["1.1.2", "1.10"]),
    "1.5 km": (
        "quantity",
        ["1500 m", "1500m", "1.5", "She walks 1,500 metres in total.", r"\boxed{\frac{3}{2}\text{ km}}", "1.5 KM"],
        ["1.5 m", "1.5 miles", "1.5 km/h", "1500", "1.5 kg", "at least 1.5 km", "1.5 km^2"],
    ),
    "2 hours 30 minutes": (
        "quantity",
        ["150 minutes", "2.5 h", "2 hours and 30 minutes"],
        ["2", "30", "2 hours", "30 minutes", "2 hours 3 minutes"],
    ),
    "$4.50": (
        "quantity",
        ["4.5", "450 cents", "It costs $4.50 per day.", "4.50 dollars"],
        ["€4.50", "4.5 cents", "450"],
    ),
    "100 °C": ("quantity", ["212°F", "100 degrees Celsius", "100"], ["100°F", "100 K"]),
    r"15\mbox{ cm}^2": ("quantity", ["15 cm²", "15 square centimeters", "15"], ["15 cm", "15 m^2"]),
    r"90^\circ": ("quantity", ["90 degrees", "90°", "90"], ["90 radians", "45°"]),
    "12 apples": ("quantity", ["12", "12 red apples"], ["12 pears", "13 apples"]),
    r"3\sqrt{2} \text{ cm}": ("quantity", ["√18 centimeters"], ["3√2 km"]),
    "18": (
        "mathematics",
        [
            "eighteen",
            "So 9 * 2 = 18",
            "We get 10 legs + 8 legs = 18 legs.",
            r"He can have at most \boxed{18}. We check our answer: 18 + 2 = 20.",
            "The answer is 18 (9 × 2).",
            "The sum of 7 and 11 is 18.",
            "She earns $18 a day for 5 days.",
            "The answer is 18 when x is 3.",
            "It's about 18kg.",
            r"\boxed{18}, that is, \boxed{18}",
            "The answer is 36/2 or 18.",
            '{"reasoning": "so \\( x = 3 \\)", "answer": "18 eggs"}',
        ],
        [
            "18x",
            r"It is 20 or \boxed{18}.",
            "18i",
            "18!",
            "18 million",
            "18 squared",
            "negative 18",
            "the square root of 18",
            "half of 18",
            "18 and a half",
            "x > 18",
            "x ≠ 18",
            "18 or more",
            "over 18",
            "17-18",
            "19-1",
            "18:00",
            "17 to 18",
            "between 17 and 18",
            "18 ± 2",
            "18 apples and 4 pears",
            "Tom is 4 and Ann is 18.",
            "x = 4, y = 18",
            "The answer is 18. Or maybe 20.",
            "The answer is 18 (or 20).",
            "The answer is 18. Wait, that is wrong.",
            "The answer is not **18**.",
            "The answer is 5 after 18 days.",
            r"The answer is not \boxed{18}.",
            r"It is \boxed{20} or \boxed{18}.",
            r"\boxed{18} or 20",
            "18 is wrong.",
            "It isn't 18.",
            '{"reasoning": "First we get 18',
        ],
    ),
    "1/3": ("mathematics", ["0.333333", r"The chance is $\dfrac13$.", "⅓"], ["10:30", "0.3", "3"]),
    "0.0000012": ("mathematics", ["1.2e-6", "1.2 × 10⁻⁶"], ["0.0000014", "0", r"1.4 \times 10^{-6}"]),
    "1234567": ("mathematics", [r"1{,}234{,}567", "1 234 567"], ["1234568", "1234567.4", "1234568 + 0"]),
    "52_8": ("mathematics", ["52", "52_{8}", "52₈"], ["52_9", "42"]),
    "x=5": ("mathematics", ["5", "x = 10/2"], ["y = 5"]),
    "y = 2x + 3": ("mathematics", ["y = 3 + 2x", "2x+3"], ["y = 2x - 3", "3"]),
    "(1, 2^{-60})": ("mathematics", ["(1, 4^{-30})"], ["(1, 2^{-61})"]),
    r"\frac{\sqrt{3}}{2}": ("mathematics", ["sqrt(3)/2", r"So the height is \(\frac{1}{2}\sqrt3\) units."], ["3/2"]),
    "-2, 1": ("mathematics", [r"\boxed{1} and \boxed{-2}", "The roots are 1 and -2."], ["1", "-2, 1, 3"]),
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["reply"][-40:])
def test_the_cases(case):
    assert same_answer(case["reply"], case["reference"]) is case["same"]


@pytest.mark.parametrize("reference", WORDINGS)
def test_other_wordings(reference, monkeypatch):
    kind, right, wrong = WORDINGS[reference]
    if kind not in ("mathematics", "quantity"):
        monkeypatch.delattr(_mathematics, "equivalent")
    assert kind_of(reference) == kind
    assert [reply for reply in right + wrong if same_answer(reply, reference) != (reply in right)] == []


@pytest.mark.slow
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.sampled_from(list(WORDINGS)))
@settings(max_examples=500)
def test_any_reply_gets_a_grade_and_any_answer_equals_itself(reply, reference):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_mathematics, "equivalent", lambda given, wanted: False)
        compare.cache_clear()
        assert same_answer(reply, reference) in (True, False)
        if answer := final_answer(reply):
            assert compare(answer, answer) and compare(reference, answer) in (True, False)
            number(answer)
    compare.cache_clear()


def test_the_manuals_examples():
    page = (Path(__file__).parents[2] / "docs" / "questions.md").read_text()
    examples = re.findall(r"(?m)^\| [a-z ]+ \| `(.+)` \| `(.+)` \| `(.+)` \|$", page)
    assert len({kind_of(reference) for reference, _, _ in examples}) == 8
    for reference, right, wrong in examples:
        assert same_answer(right, reference) and not same_answer(wrong, reference), reference
