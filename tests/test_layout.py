"""A package uses another through what it exports: to users, or from its `_internal` module.

import-linter holds the order of the layers, and forbids circles.
"""

import ast
from collections import defaultdict
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent / "masresearch"
NAMED_TUPLES = {"_replace", "_asdict", "_fields", "_make"}
TREES = {path.relative_to(ROOT): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}


def package(path):
    return path.parts[0].removesuffix(".py")


def private(name):
    return name.startswith("_") and not name.startswith("__")


def test_no_package_imports_what_another_keeps_to_itself():
    found = []
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), ".".join([ROOT.name, *path.parts[:-1]]))
                for name in node.names:
                    _, owner, *inside = f"{module}.{name.name}".split(".")
                    if owner != package(path) and any(private(part) and part != "_internal" for part in inside):
                        found.append(f"{path}:{node.lineno} imports {owner}.{'.'.join(inside)}")
    assert not found, "\n".join(found)


def test_no_package_reaches_into_the_objects_of_another():
    defined, used = defaultdict(set), []
    for path, tree in TREES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                defined[node.name].add(package(path))
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                defined[node.id].add(package(path))
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("self", "cls"):
                defined[node.attr].add(package(path))
            elif isinstance(node, ast.Attribute):
                used.append((path, node.lineno, node.attr))
            elif isinstance(node, ast.keyword) and node.arg:
                used.append((path, node.lineno, node.arg))
    found = [
        f"{path}:{line} uses {name}"
        for path, line, name in used
        if private(name) and name not in NAMED_TUPLES and defined[name] and package(path) not in defined[name]
    ]
    assert not found, "\n".join(found)
