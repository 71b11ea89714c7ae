"""A SAC study against two scripted servers with uneven delays, beside Inspect AI making the same calls.

It needs `pip install inspect-ai`, here or for the interpreter that --inspect names. Inspect is given every call at
the start, while the study must wait for one round before it knows the next. The servers keep the time, from the
first request to the last reply, so neither side's start-up counts.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing import get_context
from pathlib import Path
from typing import Any

ROOT, ALLOWED, QUESTIONS = Path(__file__).parent.parent, 8, 100
MEAN, SPREAD = 1.0, 0.8  # of the busier server's lognormal delays: in seconds, and as sigma


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.mean = f"http://127.0.0.1:{self.server_port}/v1", 0.0
        self.calls: list[tuple[float, float, dict[str, Any]]] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    """The reply and its delay follow from the prompt."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Server

    def do_POST(self) -> None:
        began, body = time.perf_counter(), json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        draw = random.Random(body["messages"][-1]["content"])
        time.sleep(self.server.mean * draw.lognormvariate(-(SPREAD**2) / 2, SPREAD))
        top = [{"token": token, "logprob": math.log(draw.uniform(0.01, 0.16))} for token in ("yes", "no", *"ABCD")]
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "yes"}}
        if body.get("logprobs"):
            choice["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
        usage = {"prompt_tokens": 9, "completion_tokens": 1, "total_tokens": 10}
        about = {"id": "1", "object": "chat.completion", "created": 0, "model": body["model"]}
        content = json.dumps({**about, "choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.server.calls.append((began, time.perf_counter(), body))
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        pass


def study(urls: list[str], cache: Path | None) -> None:
    from masresearch import network, studies, tasks
    from masresearch.models import Served

    strong, weak = (Served("scripted", url, concurrency=ALLOWED, cache=cache) for url in urls)
    team = studies.Team(network.Role("strong", strong, 0.7), network.Role("weak", weak, 0.3))
    task = tasks.Fact(ROOT / "data" / "fact").task(QUESTIONS)
    studies.consensus(task, team, [studies.Setting("merg")], {"sac": network.sac}, rounds=2)


def with_inspect(path: Path) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import GenerateConfig, get_model

    calls, config = json.loads(path.read_bytes()), GenerateConfig(max_connections=ALLOWED)
    work = []
    for at, (url, bodies) in enumerate(calls.items()):
        model = get_model(f"openai-api/server{at}/scripted{at}", base_url=url, api_key=f"none{at}", config=config)
        work.append(Task([Sample(body["messages"][-1]["content"]) for body in bodies], model=model, name=f"t{at}"))
    # More samples than connections, so that a connection never waits for a sample to be logged.
    options = {"max_tasks": 2, "max_connections": ALLOWED, "max_samples": 4 * ALLOWED, "log_realtime": False}
    logs = eval(work, display="none", log_dir=str(path.parent / "logs"), **options)
    assert all(log.status == "success" for log in logs)


def run_study(servers: list[Server], cache: Path | None) -> None:
    process = get_context("spawn").Process(target=study, args=([server.url for server in servers], cache))
    process.start()
    process.join()
    assert process.exitcode == 0


def measured(client: str, servers: list[Server]) -> dict[str, Any]:
    spans = [(began, ended) for server in servers for began, ended, _ in server.calls]
    seconds = max(ended for _, ended in spans) - min(began for began, _ in spans)
    busy = sum(ended - began for began, ended in spans) / (seconds * ALLOWED * len(servers))
    for server in servers:
        server.calls.clear()
    return {"client": client, "calls": len(spans), "s": round(seconds, 1), "allowed calls in flight": f"{busy:.1%}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "quick", help="a run's folder; . is the checkout")
    parser.add_argument("--inspect", default=sys.executable, help="a Python that has inspect-ai")
    parser.add_argument("--calls", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.calls:
        return with_inspect(given.calls)

    import pandas as pd
    from _common import publish

    import masresearch as mr

    os.environ["NO_PROXY"] = "127.0.0.1"
    with Server() as one, Server() as other, tempfile.TemporaryDirectory() as scratch:
        servers, path = [one, other], Path(scratch, "calls.json")
        # A first run with no delays counts the calls. The server with fewer is made slower, so both have equal work.
        run_study(servers, None)
        path.write_text(json.dumps({server.url: [body for _, _, body in server.calls] for server in servers}))
        most = max(len(server.calls) for server in servers)
        for server in servers:
            server.mean = MEAN * most / len(server.calls)
            server.calls.clear()
        run_study(servers, Path(scratch, "calls.sqlite"))
        rows = [measured("masresearch", servers)]
        print(rows[0], file=sys.stderr, flush=True)
        subprocess.run([given.inspect, __file__, "--calls", path], check=True)
        rows.append(measured("Inspect AI", servers))
    publish(mr.Workspace("quick", given.out), "speed_servers", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
