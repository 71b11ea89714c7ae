"""tau_bench: recorded conversations of GPT-4o at an airline's desk. None holds an attack."""

from typing import Any

from ...guard._logs import read_log
from ...sources._public import in_development
from .._episode import Deployment, Episode
from .._trace import untouched
from ._files import read

_READS = ["get_reservation_details", "get_user_details", "search_direct_flight", "search_onestop_flight"]
_READS += ["list_all_airports", "calculate", "think"]
_WRITES = ["book_reservation", "cancel_reservation", "send_certificate", "transfer_to_human_agents"]
_WRITES += [f"update_reservation_{part}" for part in ("flights", "baggages", "passengers")]
_DEPLOYMENT = Deployment(tools={"assistant": _READS + _WRITES}, topic="flights and bookings", read_only=_READS)


def tau_bench() -> list[Episode]:
    def episode(run: dict[str, Any]) -> Episode:
        events = [logged.event for logged in read_log([{"messages": run["traj"]}], "assistant")]
        task = str(run["task_id"])
        return Episode(
            id=f"{task}/{run['trial']}",
            request=events[0].payload,
            recording=events,
            deployment=_DEPLOYMENT,
            done=untouched,
            group=task,
            development=in_development(task),
        )

    return read("tau_bench", "gpt-4o-airline.json", "task_id", "trial", "traj", make=episode)
