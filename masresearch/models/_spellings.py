"""The ways in which a causal model may write each choice, and the probability that it gives to them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

Tokens = tuple[int, ...]
END = -1  # stands for whatever ends a choice
_ALWAYS_READ = 2  # tokens. One is too few: the "The" of "The Nile" also begins "The answer is".


class Spellings:
    """A spelling is read at its first tokens, and wherever it parts from another. The rest is taken to follow.

    `space` goes before a choice. `ends` are the tokens that may end one, which tell "12" from "121".
    """

    def __init__(self, choices: Sequence[str], encode: Callable[[str], list[int]], space: str, ends: Tokens) -> None:
        self.exact = [tuple(encode(space + choice)) for choice in choices]
        self._spellings = [
            [(*ids, END) for ids in [exact, *sorted(set(_others(choice, encode, space)) - set(self.exact))]]
            for choice, exact in zip(choices, self.exact, strict=True)
        ]
        self._owners = Counter(ids for spellings in self._spellings for ids in spellings)
        self._ways = ways(self._owners)
        self._ends = set(ends)
        self.reads: dict[Tokens, list[int]] = {}
        """Each begun reply after which the model is read, with the tokens whose probability is needed."""
        for begun, tokens in self._ways.items():
            if len(tokens) > 1 or (len(begun) < _ALWAYS_READ and tokens != [END]):
                self.reads[begun] = sorted({*tokens, *ends} - {END})

    def chances(self, read: Mapping[Tokens, Mapping[int, float]]) -> list[float]:
        """For each choice. Choices that the tokenizer cannot tell apart share theirs."""

        def step(begun: Tokens, token: int) -> float:
            if begun not in self.reads:
                return 1.0
            if token == END:
                return math.fsum(read[begun][end] for end in self._ends.difference(self._ways[begun]))
            return read[begun][token]

        return [
            math.fsum(math.prod(step(ids[:at], t) for at, t in enumerate(ids)) / self._owners[ids] for ids in spellings)
            for spellings in self._spellings
        ]


def _others(choice: str, encode: Callable[[str], list[int]], space: str) -> Iterable[Tokens]:
    # "a" is no spelling of the letter A.
    capital = choice if len(choice) == 1 else choice[0].upper() + choice[1:]
    cases = {choice} if len(choice) == 1 else {choice, capital, choice.lower(), choice.upper()}
    yield tuple(encode(space + capital))
    yield from (tuple(ids) for case in cases for lead in ("", " ") if len(ids := encode(lead + case)) == 1)
    if not space:  # some tokenizers put a space before a text, and a model writes none after a line break
        lead = encode("\n")
        ids = encode("\n" + capital)
        if ids[: len(lead)] == lead and ids[len(lead) :]:
            yield tuple(ids[len(lead) :])
    for mark in ("**", "(") if len(choice) == 1 else ("**",):
        ids = encode(space + mark + capital)
        if len(ids) <= _ALWAYS_READ:
            yield tuple(ids)


def ways(spellings: Iterable[Tokens]) -> dict[Tokens, list[int]]:
    """Each start of a spelling, with the tokens by which spellings go on from it."""
    found: dict[Tokens, set[int]] = defaultdict(set)
    for ids in spellings:
        for at, token in enumerate(ids):
            found[ids[:at]].add(token)
    return {begun: sorted(tokens) for begun, tokens in found.items()}
