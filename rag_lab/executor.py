"""Where batches of local work run: in this process, or on Dask. Tasks carry their data, so no disk is shared."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from pydantic import PositiveInt, model_validator

from rag_lab.errors import InputError, MeasurementError
from rag_lab.schema import Section


class ExecutorConfig(Section):
    kind: Literal["local", "dask"] = "local"
    address: str | None = None
    """A running scheduler. Without one, Dask starts `workers` processes here."""
    workers: PositiveInt = 2

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"kind": "dask", "address": data} if "://" in data else {"kind": data}
        return {"kind": "dask", **data} if isinstance(data, dict) and data else data


@contextmanager
def open_executor(config: ExecutorConfig) -> Iterator[Executor]:
    with ExitStack() as stack:
        if config.kind == "dask":
            yield _dask(config, stack)
        else:
            # One thread: PyTorch spreads each batch over the cores itself, and timings must not overlap.
            executor = ThreadPoolExecutor(1)
            stack.callback(executor.shutdown, wait=False, cancel_futures=True)
            yield executor


def _dask(config: ExecutorConfig, stack: ExitStack) -> Executor:
    try:
        import distributed
    except ImportError:
        raise InputError(f"`executor: dask` needs the extra. {install_hint('dask')}") from None
    dask: Any = distributed
    cluster = config.address or stack.enter_context(
        dask.LocalCluster(n_workers=config.workers, threads_per_worker=1, dashboard_address=None, host="127.0.0.1")
    )
    try:
        client = stack.enter_context(dask.Client(cluster, set_as_default=False, timeout=10))
    except OSError as error:
        raise MeasurementError(f"No Dask scheduler answers at {config.address}: {error}") from None
    executor: Executor = client.get_executor(pure=False)
    return executor


def install_hint(extra: str) -> str:
    """The command that adds `extra` from wherever this copy was installed."""
    import importlib.metadata
    import json

    distribution = importlib.metadata.distribution("rag-lab")
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    source = f" @ {'git+' if 'vcs_info' in origin else ''}{origin['url']}" if origin else ""
    installer = "uv pip" if (distribution.read_text("INSTALLER") or "").strip() == "uv" else "pip"
    return f'Install it with: {installer} install "rag-lab[{extra}]{source}"'
