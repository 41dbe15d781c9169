"""JSON values that outlive a call. They are private to this plugin and the caller's gate."""

import json
from typing import Any

from wit_world.imports import state as host

from ._host import host_failures


def get(key: str, default: object = None) -> Any:
    with host_failures():
        stored = host.get(key)
    return default if stored is None else json.loads(stored)


def set(key: str, value: object) -> None:
    """Stores a value at once. It stays even if the call later fails."""
    with host_failures():
        host.set(key, json.dumps(value).encode())


def delete(key: str) -> None:
    with host_failures():
        host.delete(key)


def keys() -> list[str]:
    with host_failures():
        return host.keys()
