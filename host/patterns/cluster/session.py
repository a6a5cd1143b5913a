"""Joining a Ray cluster, or starting one that talks to nothing outside this machine."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from cuemem.errors import BackendError, InputError

# Cues and sums pass through the store in bounded batches. Ray's default is 30% of the machine's memory.
OBJECT_STORE_BYTES = 256 << 20
CONNECT_SECONDS = 10

_lock = threading.Lock()
_joined: dict[str, str] = {}  # the cluster that each address given here has led to


@contextmanager
def restrict_to_loopback() -> Iterator[None]:
    """Keep the Ray processes that start in this block on loopback, and this one from probing.

    Ray learns a node's address by routing a socket to a public DNS server, and then listens on all
    interfaces, unless it is in the one-machine mode that it uses on macOS and Windows. Its dashboard process
    starts even with the dashboard off, and asks three clouds' metadata services where it is even with usage
    statistics off. No option stops that, so the process is not started.
    """
    settings = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, settings),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # read when ray was imported
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def get_local_node_options() -> dict[str, Any]:
    """Ray's options for a node on this machine."""
    return {
        "include_dashboard": False,
        "object_store_memory": OBJECT_STORE_BYTES,
        "resources": {"TPU": 0},  # on finding one, Ray would ask Google's metadata service for its type
    }


def connect(address: str | None) -> None:
    """Use this process's Ray if it has one; else join ``address`` or ``RAY_ADDRESS``; else start one."""
    if address is not None and not (isinstance(address, str) and address.strip()):
        raise InputError(f"address must name a Ray cluster, as 'HOST:PORT' or 'auto' does, not {address!r}")
    with _lock:
        if not ray.is_initialized():
            _start_ray(address or os.environ.get("RAY_ADDRESS") or "local")
        joined = ray.get_runtime_context().gcs_address
        if address not in (None, "auto", joined) and _joined.get(address or "") != joined:
            raise BackendError(
                f"this process is connected to the Ray cluster at {joined}, so it cannot use {address!r}: "
                "call ray.shutdown() first"
            )


def get_session_id() -> tuple[str, str] | None:
    """What tells this connection to Ray from any earlier or later one; None if there is none."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return context.gcs_address, context.get_worker_id()


def _start_ray(address: str) -> None:
    if "://" in address:
        raise InputError(
            f"address {address!r} is for Ray Client: run on a node of the cluster, with 'HOST:PORT'"
        )
    options = get_local_node_options() if address == "local" else {}
    try:
        if (head := urlsplit(f"//{address}")).port:  # Ray would retry a dead address for over ten minutes
            socket.create_connection((head.hostname, head.port), timeout=CONNECT_SECONDS).close()
        with restrict_to_loopback():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except Exception as error:  # Ray raises many kinds, plain Exception among them
        action = "start on this machine" if options else f"join the cluster at {address!r}"
        raise BackendError(f"Ray could not {action}: {error}") from error
    _joined[address] = ray.get_runtime_context().gcs_address
