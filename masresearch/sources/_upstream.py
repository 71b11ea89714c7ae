"""The files of the public data sets: in the folder that MASRESEARCH_DATA names, or else fetched into the cache."""

import os
import tomllib
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._util.errors import InputError, unknown, unwritable
from .._util.files import new_folder, write
from .._util.progress import notice, progress
from ._hub import FILES
from ._rows import rows

DATA = "MASRESEARCH_DATA"
_GITHUB = "https://raw.githubusercontent.com"
# Upstream keeps this one in another folder than its set's other files.
_ELSEWHERE = {"user_oriented_instructions.jsonl": "human_eval"}
_LISTED = 40  # missing files of one set that a message names

Record = dict[str, Any]


@dataclass(frozen=True)
class Source:
    """An entry of public.toml."""

    name: str
    authors: str
    licence: str
    hub: str = ""
    repository: str = ""
    commit: str = ""
    folder: str = ""
    files: dict[str, str] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)

    def url(self, file: str) -> str:
        parts = [self.repository, self.commit, _ELSEWHERE.get(file, self.folder), file]
        return f"{_GITHUB}/{quote('/'.join(filter(None, parts)))}"

    @property
    def cached(self) -> Path:
        """Its folder in the cache. Another commit has another."""
        return _cache() / "-".join(filter(None, [*self.name.split("/"), self.commit]))

    def missing(self) -> list[str]:
        folder = self.cached
        return [file for file in [*self.files, *self.unchecked] if not (folder / file).is_file()]

    def is_cached(self) -> bool:
        return self.cached.is_dir() and not self.missing()


@cache
def catalogue() -> dict[str, Source]:
    entries = tomllib.loads(Path(__file__).with_name("public.toml").read_text("utf-8"))
    return {name: Source(name, **entry) for name, entry in entries.items()}


def sources_of(name: str) -> list[Source]:
    """The entry of this name, or those of its parts."""
    name = "commonsense" if name == "piqa" else name
    found = [source for source in catalogue().values() if name in (source.name, source.name.partition("/")[0])]
    if not found:
        raise unknown("data set", name, catalogue())
    return found


def _cache() -> Path:
    import pooch

    return pooch.os_cache("masresearch")


def own_copy(relative: str) -> Path | None:
    """The file or folder under MASRESEARCH_DATA, if it is there."""
    root = os.environ.get(DATA)
    if root and not Path(root).is_dir():
        raise InputError(f"{DATA} is set to {root}, which is not a folder.")
    return Path(root, relative) if root and Path(root, relative).exists() else None


def present(name: str) -> bool:
    """Whether a set can be read without a download."""
    if own_copy("commonsense/piqa" if name == "piqa" else name):
        return True
    return all(source.is_cached() for source in sources_of(name))


def fetch(source: Source) -> Path:
    """Its folder in the cache, once that holds all of its files. A file is there whole and checked, or not at all."""
    if not source.is_cached():
        notice(f"Fetching {source.name} ({source.authors}) into {source.cached}. Its licence: {source.licence}.")
        if source.hub:
            _from_hub(source)
        else:
            _from_github(source)
    return source.cached


def _from_hub(source: Source) -> None:
    try:
        files = FILES[source.name](source.hub)
    except Exception as error:  # datasets and its HTTP client have no common class of errors
        raise InputError(
            f"Cannot fetch {source.name} from {source.hub} on the Hugging Face hub ({str(error)[:200]}). Try again "
            f"online, or set {DATA} to a folder that holds its authors' files under {source.name}/."
        ) from error
    with new_folder(source.cached) as draft:
        for name, content in files.items():
            write(draft / name, content)


def _from_github(source: Source) -> None:
    import pooch
    from huggingface_hub import is_offline_mode
    from requests import RequestException

    if is_offline_mode():
        raise _not_fetched(source, "HF_HUB_OFFLINE is set")
    pooch.get_logger().setLevel("WARNING")
    for file in progress(source.missing(), source.name):
        path = source.cached / file
        try:
            pooch.retrieve(source.url(file), source.files.get(file), path.name, path.parent)
        except RequestException as error:
            status = getattr(error.response, "status_code", None)
            raise _not_fetched(source, f"{file}: {f'HTTP {status}' if status else type(error).__name__}") from error
        except ValueError as error:
            raise _not_fetched(source, f"{file} does not have the checksum of the original") from error
        except OSError as error:
            raise unwritable(path, error) from error


def _not_fetched(source: Source, cause: str) -> InputError:
    missing = source.missing()
    lines = [f"  {source.name}/{file} from {source.url(file)}" for file in missing[:_LISTED]]
    if missing[_LISTED:]:
        lines.append(f"  and {len(missing) - _LISTED} more, which {Path(__file__).with_name('public.toml')} lists")
    way_out = f"Run `masresearch data {source.name}` online, or set {DATA} to a folder that holds the set"
    return InputError("\n".join([f"Cannot fetch {source.name} ({cause}). {way_out}. These are missing:", *lines]))


def public_file(folder: str, file: str) -> Path:
    """A file of a set, or a folder in it."""
    source = catalogue()[folder]
    own = own_copy(f"{folder}/{file}")
    if own:
        return own
    if not source.hub and not any(Path(each).is_relative_to(file) for each in [*source.files, *source.unchecked]):
        raise InputError(f"Set {DATA} to a folder, and save {source.url(file)} in it as {folder}/{file}.")
    return fetch(source) / file


def public_files(folder: str, inner: str, pattern: str) -> list[Path]:
    """The files of a set that has one for each record or subject."""
    place = public_file(folder, inner)
    found = sorted(place.glob(pattern))
    if not found:
        raise InputError(f"{place} holds no {pattern}. Copy them there, or remove the folder to have them fetched.")
    return found


def public_rows(folder: str, file: str, *needed: str) -> list[Record]:
    return _parsed(public_file(folder, file), needed)


@lru_cache(maxsize=16)
def _parsed(path: Path, needed: tuple[str, ...]) -> list[Record]:
    return [dict(row.cells) for row in rows(path, needed)]
