"""Finding a sentry by its name, and publishing one on the Hugging Face hub."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._util.errors import InputError
from .._util.files import shipped_path
from ..models import _hub as hub
from ._cascade import Cascade
from ._folder import LOADED, save_sentry
from ._recipe import Recipe
from ._scorers import Classifier

# The rest of a training's record may name the user's columns or labels.
_PUBLISHED = {*Recipe.model_fields, "losses", "generated", "borrowed", "credits"} - {"data"}
_PATTERNS = [f"*{name}" for name in LOADED]  # in the folder, or in that of a cascade's stage


def find_sentry(name: str | Path, revision: str | None) -> Path:
    """The folder of this name, or else that of a shipped sentry, or else a download from the hub."""
    from huggingface_hub import snapshot_download

    folder = Path(name).expanduser()
    shipped = shipped_path("data/sentries") / folder.name
    if (folder / "sentry.json").exists():
        return folder
    if str(name) == folder.name and (shipped / "sentry.json").exists():
        return shipped
    if folder.exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(name)):
        return folder
    try:
        with hub.quiet():
            return Path(snapshot_download(str(name), revision=revision, allow_patterns=_PATTERNS))
    except Exception as error:  # the hub's client raises many kinds, by version
        raise InputError(
            f"No sentry in {name}: there is no such folder, and the Hugging Face hub did not serve one of that name "
            f"({type(error).__name__}). Check the name, your access and your connection."
        ) from error


def push(sentry: Any, name: str, private: bool) -> str:
    from huggingface_hub import HfApi

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "sentry")
        save_sentry(_public(sentry), folder, overwrite=False)
        try:
            api = HfApi()
            repository = api.create_repo(name, private=private, exist_ok=True).repo_id
            # An earlier sentry there may have had files that this one has not.
            return api.upload_folder(repo_id=repository, folder_path=folder, delete_patterns=_PATTERNS).commit_url
        except Exception as error:
            raise InputError(
                f"Cannot publish {name} ({str(error).splitlines()[0][:200]}). Check the name and your connection, and "
                "log in with `hf auth login`."
            ) from error


def _public(sentry: Any) -> Any:
    """The sentry without its user's texts, and without anything that a guess at them could be tested against."""
    scorer = sentry.scorer
    if isinstance(scorer, Cascade):
        scorer = replace(scorer, first=_public(scorer.first), second=_public(scorer.second))
    elif not isinstance(scorer, Classifier):
        raise InputError(f"A {scorer.kind} is your own code or prompt, with no weights to publish. Use `save`.")
    elif Path(scorer.base).is_absolute():
        raise InputError(f"Nobody else has the base model in {scorer.base}. Publish it, and train on that name.")
    return replace(
        sentry,
        scorer=replace(scorer, needs_evidence=scorer.needs_evidence or sentry.reference is not None),
        reference=None,
        calibration=sentry.calibration.anonymous(),
        training={key: value for key, value in sentry.training.items() if key in _PUBLISHED},
        trained_on=frozenset(),
    )
