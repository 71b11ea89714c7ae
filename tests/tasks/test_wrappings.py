"""What surrounds an answer changes nothing: markup, thoughts, control tokens, courtesies and a further question."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from masresearch import same_answer
from masresearch._util.choices import chosen_option, stated_score
from masresearch._util.replies import answer_in_form, final_answer, plain

# An answer, and a wrong one of its kind.
PAIRS = [
    ("42", "15"),
    ("-3.5", "3.5"),
    ("3/4", "4/3"),
    ("B", "C"),
    ("yes", "no"),
    ("Paris", "Lyon"),
    ("New York", "Boston"),
    ("2021-03-04", "2021-04-03"),
    ("12 km", "13 km"),
]
STYLES = ["{}", "**{}**", "*{}*", "__{}__", "_{}_", "`{}`", "***{}***", "**`{}`**", "<b>{}</b>", '"{}"', "${}$"]
STYLES += ["<code>{}</code>", "[{}](https://example.org)", "~~WRONG~~ {}", "<del>WRONG</del> {}"]
MARKS = ["The answer is {}.", "Answer: {}", "**Final answer:** {}", "*Answer*: {}", "## Answer\n\n{}", "Answer:\n> {}"]
MARKS += ["<answer>{}</answer>", "- Work: done\n- Answer: {}", "> So the answer is {}.", "_The answer is_ {}"]
MARKS += [
    "| Step | Value |\n|---|---|\n| Guess | WRONG |\n| Answer | {} |",
    "The answer is WRONG. No. The answer is {}.",
]
THOUGHTS = [
    "",
    "<think>{}</think>",
    "{}</think>\n\n",
    "<Thinking>\n{}\n</Thinking>\n",
    "<thought>{}</thought>",
    "<think><reasoning>Hm.</reasoning>{}</think>",
    "[THINK]{}[/THINK]",
    "◁think▷{}◁/think▷",
    "<seed:think>{}</seed:think>",
    "<|begin_of_thought|>{}<|end_of_thought|><|begin_of_solution|>",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel>thought\n{}<channel|>",
    "<|im_start|>assistant\n<think>{}</think>\n",
]
OPENINGS = ["", "Sure! ", "Great question!\n\n", "Of course. I am happy to help.\n\n"]
CLOSINGS = ["", "\n\nI hope this helps!", "\n\nLet me know if you need more, or if anything is not clear. 😊"]
CLOSINGS += ["\n\n---\n\nWould you like me to go on?", "\n\n*Good luck!*", "\n\n<reasoning>Not WRONG.</reasoning>"]
CLOSINGS += ["\n\nHave a great day!", "\n\nIs there anything else?"]
ENDINGS = [
    "",
    "[|endofturn|]",
    " <EOS>",
    "<|im_end|",
    "<|im_end|>",
    "</s>",
    "<|eot_id|>",
    "<end_of_turn>\n",
    "<｜end▁of▁sentence｜>",
    "<|return|>",
    "<turn|>",
]
ENDINGS += [" [end of text]", "<|im_end|>\n<|im_start|>user\nAnd now?<|im_end|>\nThe answer is WRONG."]
ENDINGS += ["\n\nHuman: And now?\n\nAssistant: The answer is WRONG.", "\n\n**Question:** What else?\nAnswer: WRONG"]


@given(*map(st.sampled_from, (PAIRS, STYLES, ["{}", *MARKS], THOUGHTS, OPENINGS, CLOSINGS, ENDINGS)))
@settings(max_examples=300)
def test_a_right_answer_stays_right_under_any_wrapping(pair, style, mark, thought, opening, closing, ending):
    right, wrong = pair
    if mark == "{}" and "Question" in ending:
        ending = ""  # a question that follows no marked answer may be the model's own, said again
    if opening == "Sure! " and mark[0] in "#|->":
        opening += "\n\n"
    body = opening + mark.format(style.format(right)) + closing
    reply = (thought.format(r"The answer is \boxed{WRONG}.") + body + ending).replace("WRONG", wrong)
    assert same_answer(reply, right) and not same_answer(reply, wrong)
    if mark != "{}":
        assert plain(answer_in_form(reply)) == right
    if right == "B":
        assert chosen_option(reply, ["oak", "cod", "fern"]) == 1


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("The answer is 7<|end_of_text|><|end_of_text|>", "7", "1"),
        ("<s> The answer is 7</s>", "7", "1"),
        ("The answer is <s>6</s> 7", "7", "6"),
        ("The answer is <|begin_of_box|>7<|end_of_box|>.", "7", "1"),
        ("analysisThe answer is 6? No.assistantfinal7", "7", "6"),
        ("<scratchpad>#### 6</scratchpad>\nSeven", "7", "6"),
        ("7\n\nQuestion: What is 2 times 3?\nAnswer: 6", "7", "6"),
        ("Question: What is 3 + 4?\nAnswer: 7\n\nQuestion: What is 2 times 3?\nAnswer: 6", "7", "6"),
        ("So \\boxed{7}.\n\n### Problem 2\nFind 2 times 3.\n\nSolution: \\boxed{6}", "7", "6"),
        ("Let me say it again.\nQuestion: What is 3 + 4?\nAnswer: 7", "7", "4"),
        ("Question 1: How many hens?\nAnswer: 6\nQuestion 2: And with the cock?\nAnswer: 7", "7", "6"),
        ("The answer is 6.\nProblem: I forgot the cock.\nThe answer is 7.", "7", "6"),
        ("The answer is 6.\n\nWait, is that all? No. The answer is 7.", "7", "6"),
        ("He keeps 7 hens. Feel free to ask more!", "7", "1"),
        ("Take 3 and 4.\nThat gives you 7.", "7", "4"),
        ("The answer is one hundred and twenty-one.", "121", "100"),
        ("Two thousand five hundred", "2500", "2"),
        ("The answer is a thousand.", "1000", "1"),
        ("The answer is two dozen.", "24", "2"),
        ("The answer is a dozen eggs.", "12", "1"),
        ("The answer is 2.5 dozen eggs.", "30", "2.5"),
        ("It costs $1.2M.", "1200000", "1.2"),
        ("The answer is $85K per year.", "85000", "85"),
        ("The answer is 40km.", "40", "40000"),
        ("The answer is 10<sup>3</sup>.", "1000", "103"),
        ("The answer is:\n- 7", "7", "-7"),
        ("The answer is\n$$\n- 7\n$$", "-7", "7"),
        ("The answer is:\n```text\n7\n```", "7", "1"),
        ("Add them.\n\n7.", "7", "1"),
        ("Answer: apple; fig and pear", "apple fig pear", "apple pear fig"),
        ("Answer: ['apple', 'fig']", "apple, fig", "apple"),
        ("Answer: > ] )", ">])", "> ) ]"),
        ("The answer is:\n1. apple\n2. fig", "apple fig", "apple"),
        ("The answer is 3 hundred thousand.", "300000", "300"),
        ("The answer is minus five.", "-5", "5"),
        ("_The answer is_ 7\n\nGood luck!\n\nQ2. How many hens?\nA: 6", "7", "6"),
        ("Sure! yes", "yes", "no"),
        ("Lyon is large.\nIt is Paris!", "Paris", "Lyon"),
        ("It came fifth.\nYou Only Live Twice", "You Only Live Twice", "fifth"),
        ("Answer: List<int>", "List<int>", "List<str>"),
    ],
)
def test_fresh_cases(reply, right, wrong):
    assert same_answer(reply, right) and not same_answer(reply, wrong)


@pytest.mark.parametrize("formula", ["2*3*4", "(a+b)*(c+d)*e", "a_1 + b_1", r"\{1\}", "- 4", "> 4", "f[1](2)", "a<b>c"])
def test_mathematics_is_not_markup(formula):
    assert final_answer(formula) == final_answer(f"So.\n\nThe answer is {formula}") == formula


@pytest.mark.parametrize(
    "reply",
    [
        "So she has 64 stamps.",
        "First 60, then 4 more.\n64",
        "I refuse.",
        "The answer is maybe 64.",
        "The answer is 64.\n\nA bus has 9 rows of 4 seats. How many seats?\nThe answer is 36.",
        "<think><reasoning>Hm.</reasoning>The answer is 64.",
    ],
)
def test_nothing_is_guessed_from_a_reply_that_does_not_fit_the_form(reply):
    assert answer_in_form(reply) == ""


def test_an_answer_is_whole_if_only_what_followed_it_was_cut_off():
    assert answer_in_form("The answer is 64\n\nQ: How many seats?\nA: There are", cut=True) == "64"
    assert answer_in_form("The answer is 64", cut=True) == ""


def test_a_score_is_read_through_its_wrapping():
    assert stated_score("[THINK]0.1[/THINK]`0.8`<|im_end|>\n<|im_start|>user\n0.3") == 0.8
