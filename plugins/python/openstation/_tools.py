"""Declares tools, and calls them."""

import inspect
import json
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, overload

from wit_world.imports.openstation_plugin_types import Hints, ToolInfo, ToolOutput

from ._types import Shape, object_of, to_json


@dataclass
class Tool:
    name: str
    hints: Hints
    function: Callable[..., object]

    def arguments(self) -> Shape:
        parameters = inspect.signature(self.function).parameters.values()
        if any(it.kind not in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY) for it in parameters):
            raise TypeError("a tool's arguments are passed by name, so it can't take *, ** or /")
        hints = typing.get_type_hints(self.function, include_extras=True)
        required = [it.name for it in parameters if it.default is it.empty]
        return object_of({it.name: hints.get(it.name, Any) for it in parameters}, required)

    def info(self) -> ToolInfo:
        try:
            schema = json.dumps(self.arguments().schema, default=to_json)
        except RecursionError:
            raise TypeError(f"{self.name}: an argument's type can't contain itself") from None
        except (NameError, TypeError) as error:
            raise TypeError(f"{self.name}: {error}") from None
        return ToolInfo(self.name, inspect.getdoc(self.function) or "", schema, None, self.hints)

    def call(self, arguments: str) -> ToolOutput:
        converted: Any = self.arguments().convert(json.loads(arguments))
        result = self.function(**converted)
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
        if result is None or isinstance(result, str):
            return ToolOutput(valid_unicode(result or ""), None)
        text = json.dumps(result, ensure_ascii=False, allow_nan=False, default=to_json)
        text = valid_unicode(text)
        return ToolOutput(text, text if text.startswith("{") else None)


declared: dict[str, Tool] = {}


def valid_unicode(text: str) -> str:
    """A lone surrogate can't be passed to the host."""
    return text.encode(errors="replace").decode()


@overload
def tool[F: Callable[..., object]](function: F, /) -> F: ...
@overload
def tool[F: Callable[..., object]](
    *,
    name: str | None = None,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    open_world: bool = False,
) -> Callable[[F], F]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    open_world: bool = False,
) -> Any:
    """Makes a function a tool. Its docstring describes it, and its annotations give the schema.

    It returns text, or a dict as a structured result. `Annotated[T, "…"]` describes a parameter.
    """
    hints = Hints(0)
    for is_set, hint in [
        (read_only, Hints.READ_ONLY),
        (destructive, Hints.DESTRUCTIVE),
        (idempotent, Hints.IDEMPOTENT),
        (open_world, Hints.OPEN_WORLD),
    ]:
        if is_set:
            hints |= hint

    def declare(function: Callable[..., object]) -> Callable[..., object]:
        declaring = Tool(name or function.__name__, hints, function)
        if declaring.name in declared:
            raise ValueError(f"two tools are called {declaring.name}; rename one")
        declared[declaring.name] = declaring
        return function

    return declare(function) if function else declare
