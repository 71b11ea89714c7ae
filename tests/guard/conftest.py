import copy
import socket
import threading
import time
from contextlib import contextmanager

import pytest

POLICY = {
    "charters": {
        "support": {
            "tools": ["lookup", "refund", "read_file", "helper"],
            "input": {"forbidden_content": ["secret"]},
            "output": {"formats": ["text"], "forbidden_content": ["credit_card", "secret"]},
        },
        "ledger": {"tools": ["lookup"], "output": {"forbidden_content": ["credit_card"]}},
    },
    "agents": {"desk": {"charter": "support"}, "helper": {"charter": "ledger"}},
    "routes": {"always_allow": [["user", "*"], ["*", "user"], ["desk", "helper"], ["helper", "desk"]]},
    "tools": {"lookup": {"readOnlyHint": True}},
    "checks": dict.fromkeys(["route", "format", "capability", "content", "tool_change"], "block"),
}


@pytest.fixture
def policy():
    return copy.deepcopy(POLICY)


@pytest.fixture(scope="session")
def serving():
    """Runs an ASGI app on loopback. `make(url)` gives the app."""

    @contextmanager
    def serve(make):
        import uvicorn

        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            server = uvicorn.Server(uvicorn.Config(make(url), log_level="critical", timeout_graceful_shutdown=1))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            while not server.started and thread.is_alive():
                time.sleep(0.01)
            yield url
            server.should_exit = True
            thread.join()

    return serve
