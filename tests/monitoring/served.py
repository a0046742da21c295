"""The application of docs/monitor.md, served on loopback, and a webhook for it."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

EXAMPLE = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/monitor.md").read_text("utf-8"), re.S)[1]


def verdict(score):
    return {"reasoning": "scripted", "issues": [], "score": score}


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@contextmanager
def serving(home, environment, suffix=""):
    """Yields a client and the server's process id. The server's standard error goes to server.log."""
    (home / "app.py").write_text(EXAMPLE + suffix, "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as listener, (home / "server.log").open("w") as log:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "app:app", "--fd", str(listener.fileno()), "--log-level", "warning"],
            cwd=home,
            env=os.environ | environment | {"RAG_LAB_HOME": str(home)},
            pass_fds=[listener.fileno()],
            stderr=log,
        )
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx.Client(base_url=address, timeout=180, trust_env=False) as client:
            client.get("/quality").raise_for_status()
            yield client, server.pid
    finally:
        server.terminate()
        server.wait(60)


@contextmanager
def webhook(*statuses):
    """Yields its address and the bodies that it accepts. It first replies with each of `statuses`."""
    bodies, replies = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not replies:
                bodies.append(body)
            self.send_response(replies.pop(0) if replies else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/secret-path", bodies
        finally:
            server.shutdown()
