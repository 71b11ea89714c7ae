"""The distinct answers of one run."""

from dataclasses import replace

from ..tasks import Question
from ..tasks._internal import compare


class AnswerSet:
    """An open question gains an option for each new answer, so that any answer is an index. Equal answers share one."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.open = not question.options
        self._seen = {text: at for at, text in enumerate(question.options)}

    def index(self, text: str) -> int:
        if text not in self._seen:
            known = self.question.options
            equal = (at for at, other in enumerate(known) if compare(text, other) or compare(other, text))
            self._seen[text] = next(equal, len(known))
            if self._seen[text] == len(known):
                claims = (*self.question.claims, f"The answer is {text.rstrip('.')}.")
                self.question = replace(self.question, options=(*known, text), claims=claims)
        return self._seen[text]
