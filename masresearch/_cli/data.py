"""`masresearch data`."""

from typing import Annotated

import typer

from .._util.errors import InputError


def data(
    names: Annotated[list[str] | None, typer.Argument(help="The sets to fetch. With none, all are listed.")] = None,
) -> None:
    """Fetch public data sets ahead of their first use, and print each one's licence."""
    from ..sources import load
    from ..sources._upstream import catalogue, fetch, own_copy, sources_of

    chosen = {source.name: source for name in names or [] for source in sources_of(name)}
    failures = []
    for source in (chosen or catalogue()).values():
        place = own_copy(source.name)
        is_whole = place and all((place / file).exists() for file in [*source.files, *source.unchecked])
        try:
            if not is_whole and (chosen or source.is_cached()):
                place = fetch(source)
            if chosen and source.name == "infotabs":  # only its claims name the files of its tables
                load(source.name)
        except InputError as error:
            failures.append(str(error))
            place = None
        print(f"{source.name}\n  by {source.authors}\n  licence: {source.licence}\n  {place or 'not fetched'}")
    if failures:
        raise InputError("\n".join(failures))
