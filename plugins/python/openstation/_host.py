"""The host's plain interfaces, and the error that they raise."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from componentize_py_types import Err
from wit_world.imports import notebooks as host_notebooks
from wit_world.imports import progress as host_progress
from wit_world.imports import settings as host_settings


class Failure(Exception):
    """An error for the model to read: the cause and the fix, and a word to branch on."""

    def __init__(self, message: str, code: str = "failed") -> None:
        super().__init__(message)
        self.code = code


@contextmanager
def host_failures() -> Iterator[None]:
    try:
        yield
    except Err as error:
        raise Failure(error.value.message, error.value.code) from None


def settings() -> dict[str, Any]:
    """The defaults in plugin.yaml, overlaid by the workspace's values."""
    return dict(json.loads(host_settings.get()))


def progress(message: str) -> None:
    """Shows a short line to whoever is waiting for the call."""
    host_progress.report(message)


def notebooks(name: str, /, **arguments: object) -> dict[str, Any]:
    """Does what a notebook tool, such as `notebook_search`, does. Needs `notebooks` under `uses`."""
    with host_failures():
        return dict(json.loads(host_notebooks.call(name, json.dumps(arguments))))
