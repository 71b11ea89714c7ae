"""Study how teams of LLM agents fail under attack, and how to defend them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Names load on first use, so that `import masresearch` stays quick and loads no torch.
_HOMES = {
    "Guard": "guard",
    "InputError": "_util.errors",
    "Sentry": "sentries",
    "Workspace": "_project.workspace",
    "browse": "reports._browser",
    "certified_threshold": "stats",
    "escape_probability": "audit",
    "robustness": "graphs",
    "run_study": "_project.study_file",
    "sac_keep": "network",
    "same_answer": "tasks",
    "topology": "graphs",
    "train_pool": "_project.sentry_training",
    "train_sentry": "_project.sentry_training",
}
__all__ = [
    "Guard",
    "InputError",
    "Sentry",
    "Workspace",
    "browse",
    "certified_threshold",
    "escape_probability",
    "robustness",
    "run_study",
    "sac_keep",
    "same_answer",
    "topology",
    "train_pool",
    "train_sentry",
]

if TYPE_CHECKING:
    from ._project.sentry_training import train_pool, train_sentry
    from ._project.study_file import run_study
    from ._project.workspace import Workspace
    from ._util.errors import InputError
    from .audit import escape_probability
    from .graphs import robustness, topology
    from .guard import Guard
    from .network import sac_keep
    from .reports._browser import browse
    from .sentries import Sentry
    from .stats import certified_threshold
    from .tasks import same_answer


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'masresearch' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
