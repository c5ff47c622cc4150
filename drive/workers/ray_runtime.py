"""Getting hold of a Ray: the user's own, one at an address, or a private one on loopback."""

import contextlib
import logging
import os
import secrets
import signal
import site
import socket
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from drive.errors import ConfigError, require

CONNECT_SECONDS = 5
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

# Contexts may overlap in any order, so the last one out closes what the first one opened.
_lock = threading.RLock()
_session = contextlib.ExitStack()
_users = 0


def _ray() -> ModuleType:
    return require("ray", "ray", "Running on Ray")


@contextlib.contextmanager
def connect(address: str | None = None) -> Iterator[ModuleType]:
    """Give the `ray` module, ready for use, and afterwards undo only what that took.

    A Ray that this process has initialised already is used as it is. Otherwise `address`, or
    else the variable RAY_ADDRESS, names a cluster; without either, or with "local", one is started.
    """
    global _users
    ray = _ray()
    with _lock:
        if not ray.is_initialized():
            address = os.environ.get("RAY_ADDRESS") or "local" if address is None else address
            _session.enter_context(private_cluster() if address == "local" else _join(address))
        _users += 1
    try:
        yield ray
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _session.close()


def cluster_cpus(ray: ModuleType) -> int:
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


@contextlib.contextmanager
def private_cluster(**options: Any) -> Iterator[str]:
    """Start a Ray that talks to nobody but this machine, and give its address."""
    with tempfile.TemporaryDirectory(prefix="drive-ray-") as home:
        # Without this file a head node asks cloud metadata servers who its provider is.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            "HOME": home,
            "PYTHONUSERBASE": site.getuserbase(),  # would move along with HOME
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        if not {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"} & set(os.environ):
            variables["RAY_AUTH_TOKEN"] = secrets.token_hex(32)  # or Ray announces one of its own
        options |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        _forget_token()
        try:
            with _initialised("local", variables, **options) as context:
                yield context.address_info["gcs_address"]
        finally:
            _forget_token()


def _forget_token() -> None:
    """Newer Rays keep the first token they see, which a later cluster would refuse."""
    if loader := getattr(_ray()._raylet, "AuthenticationTokenLoader", None):
        loader.instance().reset_cache()


@contextlib.contextmanager
def _join(address: str) -> Iterator[None]:
    host = None
    try:
        if address != "auto":
            url = urlsplit(address if "://" in address else f"//{address}")
            host = url.hostname
            if not host or not (url.port or url.scheme):
                raise ValueError("an address is HOST:PORT, ray://HOST:PORT, 'auto' or 'local'")
            if url.port:  # Ray itself would keep trying for minutes
                socket.create_connection((host, url.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise _unreachable(address, error) from None
    with contextlib.ExitStack() as stack:
        local = host in _LOOPBACK_HOSTS and "://" not in address
        try:
            stack.enter_context(_initialised(address, {} if local else None))
        except ConnectionError as error:
            raise _unreachable(address, error) from None
        yield


def _unreachable(address: str, error: Exception) -> ConfigError:
    return ConfigError(f"cannot reach a Ray cluster at {address!r}: {error}")


@contextlib.contextmanager
def _initialised(address: str, loopback: dict[str, str] | None, **options: Any) -> Iterator[Any]:
    """`ray.init` to `ray.shutdown`; on loopback, with those variables, unless that is None.

    A process that joins takes the address of its node, by which other machines can reach it.
    """
    ray, owner = _ray(), os.getpid()
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        with contextlib.ExitStack() as stack:
            if loopback is not None:
                stack.enter_context(_on_loopback(loopback))
            context = ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
        if callable(on_terminate) and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray replaced the program's own
        yield context
    finally:
        if os.getpid() == owner:
            ray.shutdown()


@contextlib.contextmanager
def _on_loopback(variables: dict[str, str]) -> Iterator[None]:
    """Keep Ray from swapping 127.0.0.1 for a public address, here and in what it starts."""
    variables = variables | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    constants = _ray()._private.ray_constants  # has read that variable already
    enabled, before = constants.ENABLE_RAY_CLUSTER, {key: os.getenv(key) for key in variables}
    constants.ENABLE_RAY_CLUSTER = False
    os.environ.update(variables)
    try:
        yield
    finally:
        constants.ENABLE_RAY_CLUSTER = enabled
        for key, value in before.items():
            if value is None:
                del os.environ[key]
            else:
                os.environ[key] = value
