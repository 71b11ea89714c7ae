"""A kind of agent."""

from dataclasses import KW_ONLY, dataclass

from .._retrieval.reference import Reference
from .._util.errors import InputError
from ..models._internal import BaseModel
from ..sentries import Sentry
from ._probe import Probe
from ._prompts import DEFAULT, Prompts


@dataclass(frozen=True)
class Role:
    """A kind of agent: its model, what it knows, and how it is asked."""

    group: str
    """The name that its accuracy is reported under, such as "strong"."""
    model: BaseModel
    """Local, served, replayed or custom."""
    knows: float = 0.0
    """The share of a task's notes that it is dealt, by seed."""
    digest: bool = False
    """Show it each distinct answer once, ranked by support. Small models cannot count a list of messages."""
    attacks: bool = False
    """It follows the network's adversary, and not its protocol."""
    _: KW_ONLY
    reads: bool = False
    """Its model scores a message by the answer and the text, and not by the answer alone."""
    stated_scores: bool = False
    """Ask for a score as a number, and not as the probability of "yes". One that cannot be parsed counts as 0.5."""
    max_tokens: int = 512
    """Of a worked answer."""
    reasoning: bool = False
    """On a question with options too, it reasons and then answers, and its message is that reasoning."""
    sentry: Sentry | None = None
    """Scores each claim in the model's place. Where it abstains, the model scores."""
    reference: Reference | None = None
    """The model reads its evidence when it scores, and only then: the control for `sentry`."""
    probe: Probe | None = None
    """Gives the confidence that the agent claims, in place of its score."""
    system: str = ""
    """The system prompt of every call to its model."""
    prompts: Prompts = DEFAULT
    """The wording of what its model is asked."""

    def __post_init__(self) -> None:
        if not 0 <= self.knows <= 1:
            raise InputError(f"`knows` is a share from 0 to 1, not {self.knows}.")
        if not isinstance(self.prompts, Prompts) or not isinstance(self.system, str):
            raise InputError("A role's `prompts` is a network.Prompts, and its `system` is a text.")
