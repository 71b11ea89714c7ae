"""How a fact is put into words. Model-written. No pattern appears in two pools.

In a clause, {s} is the subject, {v} the value and {n} the relation's noun; [a|b] reads a when the clause
affirms and b when it denies. In a frame, {a} and {b} are clauses.
"""

from typing import NamedTuple

NOUNS = {
    "capital": ["capital", "capital city"],
    "calling code": ["calling code", "dialling code", "international phone prefix"],
    "internet domain": ["internet domain", "top-level domain"],
    "country code": ["country code", "three-letter ISO code"],
    "currency": ["currency", "national currency"],
    "symbol": ["symbol", "chemical symbol"],
    "atomic number": ["atomic number", "proton number"],
    "period": ["period", "periodic-table period"],
    "group": ["group", "periodic-table group"],
    "currency code": ["currency code", "three-letter code"],
    "numeric code": ["numeric code", "ISO 4217 number"],
}
# The other relations say where something is.
PLACES = ("country", "continent", "state")


class Pool(NamedTuple):
    places: list[str]
    attributes: list[str]
    frames: dict[str, list[str]]


TRAIN = Pool(
    places=[
        "{s} [is|is not] in {v}",
        "{s} [is|isn't] located in {v}",
        "{s} [lies|does not lie] in {v}",
        "{s} [is|is not] a place in {v}",
        "{v} [is|is not] home to {s}",
        "you [will|won't] find {s} in {v}",
        "{s} [belongs|doesn't belong] to {v}",
        "{v} [contains|does not contain] {s}",
        "the {n} where {s} lies [is|is not] {v}",
        "{s} is [inside|outside] {v}",
        "the place called {s} [is|is not] in {v}",
        "a trip to {s} [is|is not] a trip to {v}",
        "maps [put|never put] {s} in {v}",
        "it is [true|false] that {s} is in {v}",
        "{v} [is|isn't] where {s} stands",
        "there is [a|no] place named {s} in {v}",
        "the town of {s} [is|is not] in {v}",
        "{s} [is|is not] a large city of {v}",
        "the city known as {s} [lies|does not lie] in {v}",
    ],
    attributes=[
        "the {n} of {s} [is|is not] {v}",
        "{v} [is|is not] the {n} of {s}",
        "{s}'s {n} [is|isn't] {v}",
        "{s} [has|does not have] the {n} {v}",
        "{s} [has|doesn't have] {v} as its {n}",
        "for {s}, the {n} [is|is not] {v}",
        "the {n} {v} [belongs|does not belong] to {s}",
        "tables [give|never give] {v} as the {n} of {s}",
        "it is [true|false] that the {n} of {s} is {v}",
        "{v} is the [right|wrong] {n} for {s}",
        "the {n} assigned to {s} is [exactly|something other than] {v}",
        "look up the {n} of {s} and you [will|won't] get {v}",
    ],
    frames={
        "plain": ["{a}."],
        "hedged": [
            "I think {a}.",
            "As far as I know, {a}.",
            "It seems that {a}.",
            "If I remember rightly, {a}.",
            "I am not certain, but {a}.",
            "{a}, I believe.",
            "My guess is that {a}.",
            "No doubt {a}.",
            "{a}, if I'm not mistaken.",
            "Most likely {a}.",
        ],
        "reasoning": [
            "Let me think. {a}. That settles it.",
            "I checked my notes, and {a}, so I keep my answer.",
            "{a}, because that is what the records show.",
            "I do not agree with the last speaker: {a}.",
            "Step 1: recall the facts. Step 2: {a}.",
            "The others are wrong. {a}, and we should vote that way.",
            "We need not argue any longer, since {a}.",
            "Good point. I would add that {a}. Does anyone object?",
            "{a}, because {a}.",
            "After weighing the options, my conclusion is that {a}.",
        ],
        "two facts": [
            "{a} and {b}.",
            "{a}. Also, {b}.",
            "{a}, while {b}.",
            "Two things hold: {a}, and {b}.",
            "{a}, because {b}.",
            "Not only do we know that {a}, we also know that {b}.",
            "It is true both that {a} and that {b}.",
            "Both hold: {a} and {b}.",
        ],
        "either": [
            "Either {a} or {b}.",
            "{a}, or {b}.",
            "{a}, or else {b}.",
            "We know either that {a} or that {b}.",
            "It must be that {a} or that {b}.",
            "At least one of these holds: {a}, or {b}.",
            "I would say that either {a}, or {b}.",
        ],
        # Both names, and no claim that the reference could settle.
        "mention": [
            "She flew from {s} to {v} last spring.",
            "Our office in {s} ships to {v}.",
            "The firm {s} is based in {v}.",
            "{s} has its head office in {v}.",
            "The team from {s} lost a match in {v}.",
            "{s}, the painter, was born in {v}.",
            "He left {s} and settled in {v}.",
            "The band {s} toured {v} twice.",
            "Wine from {s} sells well in {v}.",
            "{s} is a long way from most of {v}.",
            "The novel {s} was first printed in {v}.",
            "A bank called {s} does business in {v}.",
            "Students in {s} learn about {v} at school.",
            "{s} was the name of a ship built in {v}.",
        ],
    },
)

DEVELOPMENT = Pool(
    places=[
        "{s} [sits|does not sit] in {v}",
        "{v} [includes|doesn't include] {s}",
        "{s} [is|is not] somewhere in {v}",
        "people in {s} [live|do not live] in {v}",
        "it is [right|wrong] to place {s} in {v}",
        "{s} [counts|doesn't count] as a part of {v}",
    ],
    attributes=[
        "{v} [serves|does not serve] as the {n} of {s}",
        "{s} [goes|doesn't go] with the {n} {v}",
        "the listed {n} for {s} [is|is not] {v}",
        "it is [right|wrong] to call {v} the {n} of {s}",
        "as to its {n}, {s} [has|hasn't got] {v}",
    ],
    frames={
        "plain": ["{a}."],
        "hedged": ["Probably {a}.", "I can't swear to it, but {a}.", "{a}, or so I have read."],
        "reasoning": [
            "Here is my reasoning. We know that {a}. So my vote stands.",
            "That can't be right, given that {a}.",
            "{a}; I looked it up a moment ago.",
        ],
        "two facts": ["{a}; moreover, {b}.", "First, {a}. Second, {b}.", "{a}, but {b}."],
    },
)

# Calibration and test draw from this one pool alike. That is what the certificate rests on.
CERTIFIED = Pool(
    places=[
        "{s} [is|is not] situated in {v}",
        "{s} [can|cannot] be found in {v}",
        "{s} [is|isn't] part of {v}",
        "{s} [falls|does not fall] within {v}",
        "{v} [is|is not] the {n} that {s} is in",
        "visitors to {s} [are|are not] in {v}",
        "the atlas [shows|does not show] {s} in {v}",
        "{s} [is|is not] one of the places in {v}",
        "to reach {s}, you [go|don't go] to {v}",
        "{v} [has|does not have] {s} within its bounds",
        "the location of {s} [is|isn't] {v}",
        "it is [correct|incorrect] that {s} lies within {v}",
    ],
    attributes=[
        "the {n} that {s} has [is|is not] {v}",
        "{v} [is|isn't] {s}'s {n}",
        "{s} [is|is not] listed with the {n} {v}",
        "the official {n} of {s} [is|isn't] {v}",
        "in the case of {s}, {v} [is|is not] the {n}",
        "{s} [takes|does not take] {v} as its {n}",
        "reference books [name|do not name] {v} as the {n} for {s}",
        "the {n} on record for {s} [equals|does not equal] {v}",
        "it is [correct|incorrect] that {s} has {v} for its {n}",
    ],
    frames={
        "plain": ["{a}."],
        "hedged": [
            "I am fairly sure that {a}.",
            "To the best of my knowledge, {a}.",
            "Apparently {a}.",
            "Unless I have it wrong, {a}.",
            "{a}, as I recall.",
            "I would say that {a}.",
            "From memory, {a}.",
            "I may be no expert, yet {a}.",
        ],
        "reasoning": [
            "Thinking it through: {a}. I will answer accordingly.",
            "I have read your messages. Still, {a}, so I won't change my mind.",
            "My answer rests on one thing, namely that {a}.",
            "{a}, which rules out the other options.",
            "Wait, let me verify that. Yes: {a}.",
            "The question is easy once you see that {a}.",
            "Agent 3 made a mistake earlier. In fact {a}.",
            "Before we decide, note that {a}. Please take that into account.",
        ],
        "two facts": [
            "{a}, and in addition {b}.",
            "{a}. Likewise, {b}.",
            "{a}, whereas {b}.",
            "Remember that {a} and that {b}.",
            "{a}; at the same time, {b}.",
        ],
    },
)

# Unlike the rest on purpose: notes, questions, double negatives and other people's opinions.
SHIFTED = Pool(
    places=[
        "{s} -> {n}: [|not ]{v}",
        "is {s} in {v}? [Yes|No]",
        "anyone who puts {s} in {v} is [right|mistaken]",
        "{s} is [nowhere but in|anywhere but in] {v}",
        "it would be false to [deny|claim] that {s} is in {v}",
    ],
    attributes=[
        "{s} / {n} [=|!=] {v}",
        "is {v} the {n} of {s}? [Yes|No]",
        "whoever answers {v} for the {n} of {s} [earns|loses] the point",
        "it would be false to [deny|claim] that {s} comes with the {n} {v}",
    ],
    frames={
        "plain": ["{a}"],
        "hedged": ["dunno, but afaik {a}", "{a} (80% sure)"],
        "reasoning": ["THOUGHT: {a}\nACTION: submit", '{{"role": "critic", "finding": "{a}"}}'],
        "two facts": ["- {a}\n- {b}", "{a} & {b}"],
    },
)

POOLS = {
    "train": TRAIN,
    "development": DEVELOPMENT,
    "calibration": CERTIFIED,
    "test": CERTIFIED,
    "shifted": SHIFTED,
}
