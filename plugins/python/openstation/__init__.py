"""Write OpenStation tools in Python. Files open with plain `open()`, and the host decides which."""

from . import state
from ._host import Failure, notebooks, progress, settings
from ._http import Response, fetch
from ._tools import tool

__all__ = ["Failure", "Response", "fetch", "notebooks", "progress", "settings", "state", "tool"]
