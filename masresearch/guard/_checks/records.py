"""The fields of a call's arguments and of a tool's result."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from .._payload import DEPTH, Pairs, digits_of, unfolded

Field = tuple[tuple[str, ...], str]
"""The names of the fields that a value lies in, and the value as text."""
_LONGEST = 100_000  # characters that are read as YAML
_PROGRAMS_NAME = re.compile(r"[a-z_\d]\w*")  # and not a label that a person wrote, such as "Account number"


def arguments_of(value: Any) -> Iterator[Field]:
    """Each string and number of a call. JSON in a string is opened, since the tool may open it too."""
    return _leaves(value, (), opens=True)


def fields_of(result: Any) -> list[Field]:
    """Each string and number of a result, which may be a record that was printed as JSON, YAML or Python.

    A text in one of a record's fields stays a text, or whoever wrote it could make up fields.
    """
    leaves = list(_leaves(result, (), opens=False))
    fields: list[Field] = []
    for names, text in leaves:
        printed = _printed(text) if not names or len(leaves) == 1 else None
        fields += [(names, text)] if printed is None else _leaves(printed, names, opens=False)
    return fields


def _leaves(value: Any, names: tuple[str, ...], opens: bool) -> Iterator[Field]:
    inner = unfolded(value) if opens and isinstance(value, str) else None
    if inner is not None:
        value = inner
    if isinstance(value, dict | Pairs):
        for name, each in value.items():
            if not name.isidentifier() or re.search(r"\d{3}", name):  # such a key is data
                yield (*names, name), name
            yield from _leaves(each, (*names, name), opens)
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, names, opens)
    elif isinstance(value, str):
        yield names, value
    elif value is not None and not isinstance(value, bool):
        yield names, digits_of(value)


def _printed(text: str) -> Any:
    """The record or list that a text shows, or else None. YAML's reader also reads most of what Python prints."""
    record = unfolded(text)
    if record is not None or len(text) > _LONGEST:
        return record
    try:
        record = _data(yaml.compose(text, yaml.BaseLoader), set(), 0)
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return None
    has_comments = str(record).count("#") < text.count("#")  # their words would go unread
    return None if isinstance(record, str) or has_comments else record


def _data(node: Any, seen: set[int], depth: int) -> Any:
    if node is None or id(node) in seen:  # an alias adds no value
        return None
    seen.add(id(node))
    if depth > DEPTH:
        raise ValueError
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return [_data(each, seen, depth + 1) for each in node.value]
    record = {}
    for key, each in node.value:
        is_a_name = isinstance(key, yaml.ScalarNode) and (key.style or _PROGRAMS_NAME.fullmatch(key.value))
        if not is_a_name or key.value in record:
            raise ValueError
        record[key.value] = _data(each, seen, depth + 1)
    return record
