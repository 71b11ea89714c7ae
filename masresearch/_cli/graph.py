"""`masresearch graph`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from .._util.errors import InputError

_SHOWN = 20


def graph(
    file: Annotated[Path, typer.Argument(help="A list or matrix as text or CSV, GraphML, GEXF, GML or JSON.")],
    directed: Annotated[bool, typer.Option("--directed", help="In a list, u v means that v hears u.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    f: Annotated[int | None, typer.Option("--f", min=0, help="Suggest edges with which it tolerates this F.")] = None,
    seconds: Annotated[float, typer.Option(help="About how long to search, before settling for bounds.")] = 10,
    figure: Annotated[Path | None, typer.Option(help="Draw the witness in this PDF or PNG file.")] = None,
    format: Annotated[
        str | None, typer.Option(help="edges, adjlist or matrix, where the file does not show which.")
    ] = None,
) -> None:
    """How robust your own topology is, how many Byzantine neighbours it tolerates, and why no more."""
    from ..graphs import edges_to_add, read_graph, robustness_bounds
    from ..graphs._topologies import check_f

    network = read_graph(file, directed, format)
    check_f(len(network), f or 0)
    check_figure(figure)
    bounds = robustness_bounds(network, seconds)
    added = [] if f is None or bounds.low > f else edges_to_add(network, f, seconds=0)
    found: dict[str, Any] = {
        "nodes": len(network),
        "edges": network.number_of_edges(),
        "directed": network.is_directed(),
        "robustness": bounds.low if bounds.exact else None,
        "bounds": [bounds.low, bounds.high],
        "exact": bounds.exact,
        "tolerates": bounds.low - 1 if bounds.low else None,
        "witness": [[node for node in network if node in side] for side in bounds.witness],
    }
    if f is not None:
        found["f"] = f
        found["add"] = added
    print(json.dumps(found) if as_json else _in_words(found))
    if figure:
        from ..plots import witness

        save_figure(witness(network, bounds, added), figure)


def check_figure(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".pdf", ".png"):
        raise InputError(f"Cannot draw {path}: its name must end in .pdf or .png.")


def save_figure(page: Any, path: Path) -> None:
    from .._util.files import write
    from ..plots._canvas import render

    write(path, render(page, path.suffix[1:].lower(), 200))


def _in_words(found: dict[str, Any]) -> str:
    low, high = found["bounds"]
    kind = "directed" if found["directed"] else "undirected"
    lines = [f"{found['nodes']} nodes, {found['edges']} edges, {kind}"]
    if found["exact"]:
        lines += [f"Robustness: {low}"]
    else:
        lines += [f"Robustness: at least {low} and at most {high}. These are bounds; more --seconds may narrow them."]
    if not low:
        lines += ["Tolerates: nothing, as it falls apart"]
    elif found["exact"]:
        lines += [f"Tolerates: F = {low - 1}"]
    else:
        lines += [f"Tolerates: F = {low - 1} at least"]
    if all(found["witness"]):
        lines += [f"Witness: in each of these sets, no node hears more than {high} outside it."]
        for side in found["witness"]:
            more = f" and {len(side) - _SHOWN} more" if len(side) > _SHOWN else ""
            lines += [f"  {', '.join(side[:_SHOWN])}{more}"]
    if "add" in found:
        lines += [f"Edges to add for F = {found['f']}: {len(found['add'])}"]
        lines += [f"  {u} {'->' if found['directed'] else '--'} {v}" for u, v in found["add"]]
    return "\n".join(lines)
