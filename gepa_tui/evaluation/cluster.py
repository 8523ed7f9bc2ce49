"""`executor = "ray"`: each worker is an actor that Ray never restarts or retries, so the budget sees every call."""

import contextlib
import os
import site
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

from gepa_tui.errors import InputError
from gepa_tui.evaluation.remote import Server, Worker, WorkerLost, WorkerPool
from gepa_tui.evaluation.threads import Threads


class RayCluster(WorkerPool):
    """Uses the connection that the caller has made, or `RAY_ADDRESS`, or else a private cluster on this machine."""

    def open(self) -> None:
        super().open()
        self._cleanup = contextlib.ExitStack()
        self._ray = _connect(self._cleanup)
        self._actors = self._ray.remote(num_cpus=1, max_restarts=0, max_task_retries=0)(Server)

    def start_worker(self) -> Worker:
        return _Actor(self._ray, self._actors.remote())

    def close(self) -> None:
        super().close()
        if hasattr(self, "_cleanup"):
            self._cleanup.close()


def _connect(cleanup: contextlib.ExitStack) -> Any:
    address = os.environ.get("RAY_ADDRESS")
    # Read on import. Without it, a local cluster listens on every interface, and runs whatever it is sent.
    with mock.patch.dict(os.environ, {} if address else {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}):
        try:
            import ray
        except ImportError:
            raise InputError("The ray executor needs Ray: pip install ray") from None
        if ray.is_initialized():
            return ray
        if address:
            try:
                ray.init(address=address)
            except ConnectionError as error:
                raise InputError(f"No Ray cluster answers at RAY_ADDRESS={address}: {error}") from error
        else:
            _start_private_cluster(ray, Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
    cleanup.callback(ray.shutdown)
    return ray


def _start_private_cluster(ray: Any, home: Path) -> None:
    # Even with usage statistics off, Ray asks the cloud providers' metadata addresses where it runs, unless it finds
    # this file in its HOME. Each worker gets the real HOME back when it loads the evaluator.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    quiet = {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase(), "RAY_USAGE_STATS_ENABLED": "0"}
    # Under `uv run`, Ray would otherwise copy the current folder and build a new environment for each worker.
    local = mock.patch.multiple(
        ray._private.ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False
    )
    with mock.patch.dict(os.environ, quiet), local:
        ray.init(address="local", include_dashboard=False, logging_level="WARNING", object_store_memory=1 << 29)


class _Actor(Worker):
    def __init__(self, ray: Any, handle: Any) -> None:
        self._ray, self._handle = ray, handle

    async def ask(self, method: str, payload: bytes, threads: Threads) -> Any:
        try:
            return await getattr(self._handle, method).remote(payload)
        except self._ray.exceptions.RayError as error:
            raise WorkerLost(f"The evaluator's Ray worker was lost ({type(error).__name__})") from error

    def kill(self) -> None:
        self._ray.kill(self._handle, no_restart=True)
