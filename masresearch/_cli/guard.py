"""`masresearch guard …`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

app = typer.Typer(no_args_is_help=True, help="Write, test and calibrate a policy for the runtime guard.")
_Policy = Annotated[Path, typer.Argument(help="The policy's YAML file.")]
_Log = Annotated[
    Path, typer.Argument(help="Events as JSON Lines, an audit log, chat transcripts, or OpenTelemetry spans.")
]
_Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def replay(
    policy: _Policy,
    log: _Log,
    as_json: _Json = False,
    agent: Annotated[str, typer.Option(help="The assistant of a transcript.", show_default="the first agent")] = "",
    changed: Annotated[bool, typer.Option("--changed", help="Only the events whose action would change.")] = False,
) -> None:
    """Print what the policy would do to each event of a log. Nothing is run, asked or logged."""
    from .. import guard

    counts = Counter[tuple[str, str]]()
    for line in guard.replay(guard.Guard.from_file(policy, audit_log=False), log, agent):
        counts[line["was"], line["would"]] += 1
        if line["changed"] or not changed:
            print(json.dumps(line) if as_json else _tab_separated(line))
    changes = [f"{count} from {was} to {now}" for (was, now), count in counts.most_common() if was != now]
    print(f"{counts.total()} events. Changes: {', '.join(changes) or 'none'}.", file=sys.stderr)


def _tab_separated(line: dict[str, Any]) -> str:
    from ..guard._guard import printable

    action = line["action"]
    if line["would"] != line["action"]:
        action += f" (would be {line['would']})"
    if line["changed"]:
        action += f" (was {line['was']})"
    route = f"{line['sender']} -> {line['receiver']}"
    cuts = [f"cut: {cut['text']}" for cut in line.get("cuts", ())]
    cells = [str(line["event"]), action, line["type"], route, " ".join(line["reasons"]), *cuts]
    return "\t".join(map(printable, cells)).rstrip()


@app.command()
def lint(policy: _Policy) -> None:
    """List the routes, charters and checks that are too wide or can never apply. It exits 1 if there are any."""
    from .. import guard

    remarks = guard.lint(guard.Policy.load(policy))
    print("\n".join(remarks) or "Nothing to remark.")
    raise typer.Exit(int(bool(remarks)))


@app.command()
def draft(log: _Log, agent: Annotated[str, typer.Option(help="The assistant of a transcript.")] = "assistant") -> None:
    """Print a policy that allows what a benign log holds, and no more."""
    from .. import guard

    print(guard.draft(log, agent), end="")


@app.command()
def calibrate(
    policy: _Policy,
    log: _Log,
    out: Annotated[Path, typer.Option(help="The JSON file to write. Name it under `calibration` in the policy.")],
    fpr: Annotated[float, typer.Option(help="The share of benign traffic that the whole guard may stop.")] = 0.01,
    per: Annotated[str, typer.Option(help="event or conversation.")] = "event",
    confidence: float = 0.95,
) -> None:
    """Set all thresholds to one false-positive budget, on a benign log."""
    from .. import guard

    if out.exists():
        guard.Calibration.load(out)  # only an earlier calibration is written over
    loaded = guard.Policy.load(policy).model_copy(update={"calibration": ""})
    found = guard.Guard(loaded, audit_log=False).calibrate(log, fpr=fpr, per=per, confidence=confidence)
    found.save(out)
    print(f"With {confidence:.0%} confidence, at most {100 * fpr:g}% of benign {per}s like these are stopped.")
    print(f"Of {found.n}, {found.before} were stopped at the old thresholds, and at most {found.k} are now.")
    for name, threshold in found.thresholds.items():
        print(f"{name}: {threshold:.6g}")


@app.command()
def routes(
    policy: _Policy,
    figure: Annotated[Path | None, typer.Option(help="Draw the routes in this PDF or PNG file.")] = None,
) -> None:
    """Print who can send to whom without an approval, and how robust the graph among the agents is."""
    from .. import guard
    from ..graphs import robustness_bounds
    from .graph import check_figure, save_figure

    check_figure(figure)
    loaded = guard.Policy.load(policy)
    graph = guard.route_graph(loaded)
    for sender, receiver in graph.edges:
        print(f"{sender} -> {receiver}")
    if loaded.agents:
        bounds = robustness_bounds(graph.subgraph(loaded.agents))
        robustness = bounds.low if bounds.exact else f"{bounds.low} to {bounds.high} (bounds)"
        print(f"Robustness among the agents: {robustness}")
    if figure:
        from .. import plots

        save_figure(plots.routes(loaded), figure)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a policy, for an editor."""
    from ..guard import Policy

    print(json.dumps(Policy.json_schema(), indent=2))
