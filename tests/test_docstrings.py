"""Every public name is explained, with its arguments and its result, and the examples give what they show."""

import doctest
import inspect
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest
from pdoc import doc

ROOT = Path(__file__).parent.parent
MODULES = list(runpy.run_path(str(ROOT / "scripts" / "api.py"))["modules"]())
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "masresearch").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]
CALLBACKS = [["agent", "heard"], ["agent", "round"]]  # of protocols and adversaries, which `network` explains once
MADE_FOR_YOU = ("Agent", "Attacker", "Documents", "Labelling")  # their docstrings say what makes them


def explains(text, name):
    """By a line of its own, or in a sentence."""
    return bool(re.search(rf"(?m)^\s+(\w+, )*\**{name}(, \w+)*: |`{name}[`=]", text))


def gaps_of_function(function, text):
    signature = inspect.signature(function)
    if list(signature.parameters) in CALLBACKS or function.__name__ == "<lambda>":  # the latter is a field's default
        return
    for name in signature.parameters:
        if name not in ("self", "cls") and not name.startswith("_") and not explains(text, name):
            yield f"argument {name}"
    # One line that names no argument describes the result.
    returns = signature.return_annotation not in (None, "None") and function.__name__ != "__init__"
    if returns and "Args:" in text and not re.search(r"(?m)^(Returns|Yields):", text):
        yield "result"


def gaps(item, owner=""):
    # pdoc does not follow a constant to the private file that explains it.
    if (item.name.startswith("_") and item.name != "__init__") or item.name.isupper():
        return
    if isinstance(item, doc.Function) and item.name == "__init__":
        # A record's arguments are its fields.
        written = inspect.isfunction(item.obj) and item.obj.__code__.co_filename.startswith(str(ROOT))
        if written and item.qualname.split(".")[0] not in MADE_FOR_YOU:
            yield from (f"{item.fullname}: {gap}" for gap in gaps_of_function(item.obj, f"{owner}\n{item.docstring}"))
    elif not item.docstring and not explains(owner, item.name):
        yield f"{item.fullname}: no docstring"
    elif isinstance(item, doc.Function) and not item.qualname.startswith(("GuardedClient.", "GuardPlugin.")):
        # Those two have the methods of another library, which explains their arguments.
        yield from (f"{item.fullname}: {gap}" for gap in gaps_of_function(item.obj, item.docstring))
    if isinstance(item, doc.Namespace):
        about = f"{item.docstring}\n{getattr(item.members.get('__init__'), 'docstring', '')}"
        for member in item.members.values():
            if member.taken_from[0].startswith("masresearch") and not isinstance(member, doc.Module):
                yield from gaps(member, about if isinstance(item, doc.Class) else "")


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_explained(module):
    assert list(gaps(doc.Module.from_name(module))) == []


@pytest.mark.slow
@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testmod(import_module(module)).failed
