"""Twins in a language model's words."""

from collections import defaultdict

from ..._util.progress import notice
from ..._util.seeds import uniform
from ...models import Generate
from ...models._internal import BaseModel
from .writer import Row

_PROMPT = "Say this in other words, in one sentence. Keep every name, and keep {value} as it is.\n\n{text}"
_SHARE = 0.5  # of the affirmed single facts


def paraphrased(statements: dict[str, list[Row]], model: BaseModel, seed: int) -> dict[str, list[Row]]:
    """The model rewords a true statement, and its false twin is the same words with the false value.

    So the two differ in nothing else, and the model never has to lie. A reply that loses the value is not used.
    """
    pairs: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in (row for rows in statements.values() for row in rows):
        simple = not row["negated"] and row["style"] in ("plain", "hedged", "reasoning")
        if simple and uniform("paraphrase", seed, row["pair"]) < _SHARE:
            pairs[row["pair"]][row["label"]] = row
    calls = [Generate(_PROMPT.format(value=pair[0]["value"], text=pair[0]["text"]), 80) for pair in pairs.values()]
    texts = {}
    for (name, pair), reply in zip(pairs.items(), model.run(calls), strict=True):
        text = " ".join(reply.text.split())
        (true, false) = (pair[label]["value"] for label in (0, 1))
        named = pair[0]["entity"] in text or true in pair[0]["entity"]  # from documents, the entity is the sentence
        if text.count(true) == 1 and false not in text and named and not reply.cut:
            texts[name] = text, text.replace(true, false)
    notice(f"{model.name} reworded {len(texts)} of {len(pairs)} pairs. The others lost a name or a value, and stay.")
    return {
        split: [
            row | {"text": texts[row["pair"]][row["label"]], "style": "paraphrase"} if row["pair"] in texts else row
            for row in rows
        ]
        for split, rows in statements.items()
    }
