"""
A command writes to MLflow on behalf of the notebook that it executes.

Importing MLflow and opening its database take seconds. This way they are paid once, while the kernel works.
"""

import json
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.managers import BaseManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rag_lab import workspace
from rag_lab.errors import RagLabError
from rag_lab.tracking.location import tracking_uri

if TYPE_CHECKING:
    from rag_lab.tracking.clerk import Clerk

_VARIABLE = "RAG_LAB_RELAY"
_serving: list["Clerk"] = []


class _Relay(BaseManager):
    pass


def _own_clerk() -> "Clerk":
    from rag_lab.tracking.clerk import Clerk

    return Clerk()


def _served_clerk() -> "Clerk":
    _serving.append(made := _own_clerk())
    return made


_Relay.register("clerk", _served_clerk)


def clerk() -> "Clerk":
    """The command's, unless there is none or the notebook has since turned to another store."""
    offer = json.loads(os.environ.get(_VARIABLE, "{}"))
    if offer.get("store") != _store():
        return _own_clerk()
    relay: Any = _Relay(offer["address"], offer["key"].encode())
    relay.connect()
    proxy: Clerk = relay.clerk()
    return proxy


@contextmanager
def serving(executed: Path) -> Iterator[None]:
    """Serve the kernel that the block starts, then attach the notebook `executed` to each run that it logged."""
    key = secrets.token_hex()
    server = _Relay(authkey=key.encode()).get_server()  # on a private socket or pipe, never a port
    for work in (server.serve_forever, _warm_up):
        threading.Thread(target=work, daemon=True).start()
    os.environ[_VARIABLE] = json.dumps({"address": server.address, "key": key, "store": _store()})
    try:
        yield
    finally:
        del os.environ[_VARIABLE]
    while _serving:
        served = _serving.pop()
        for run_id in served.top_runs:
            served.upload(run_id, executed.parent, [executed])


def _store() -> list[str]:
    return [str(workspace.root()), workspace.without_secrets(tracking_uri())]


def _warm_up() -> None:
    from rag_lab.tracking.store import Store

    with suppress(RagLabError):  # the notebook reports it
        Store()
