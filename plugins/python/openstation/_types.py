"""Turns a type hint into a JSON Schema, and a JSON value into what the hint asks for."""

import dataclasses
import typing
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, TypeAliasType

from ._host import Failure

Schema = dict[str, object]


class Shape(NamedTuple):
    schema: Schema
    # Takes a value that fits the schema.
    convert: Callable[[Any], object] = lambda value: value


PLAIN: dict[object, Shape] = {
    Any: Shape({}),
    object: Shape({}),
    str: Shape({"type": "string"}),
    # A schema takes 3.0 for an integer.
    int: Shape({"type": "integer"}, int),
    float: Shape({"type": "number"}, float),
    bool: Shape({"type": "boolean"}),
    NoneType: Shape({"type": "null"}),
    Path: Shape({"type": "string", "format": "path"}, Path),
    date: Shape({"type": "string", "format": "date"}, date.fromisoformat),
    datetime: Shape({"type": "string", "format": "date-time"}, datetime.fromisoformat),
}
JSON_TYPES = {
    NoneType: "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def shape_of(hint: Any) -> Shape:
    origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if isinstance(hint, TypeAliasType):
        return shape_of(hint.__value__)
    if origin is Annotated:
        shape = shape_of(inner[0])
        texts = [text for text in inner[1:] if isinstance(text, str)]
        return shape._replace(schema=shape.schema | ({"description": texts[0]} if texts else {}))
    if origin in (typing.Required, typing.NotRequired):
        return shape_of(inner[0])
    if origin is Literal:
        return Shape({"enum": list(inner)})
    if origin is typing.Union:
        return _union([shape_of(choice) for choice in inner])
    if origin in (list, Sequence):
        item = shape_of(inner[0] if inner else Any)
        schema: Schema = {"type": "array", "items": item.schema}
        return Shape(schema, lambda values: [item.convert(value) for value in values])
    if origin in (dict, Mapping):
        return _mapping(*(inner or (str, Any)))
    if isinstance(hint, type) and issubclass(hint, Enum):
        return Shape({"enum": [member.value for member in hint]}, hint)
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint, include_extras=True)
        return object_of(hints, [name for name in hints if _is_required(hint, name, hints[name])])
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return _dataclass(hint)
    if origin in PLAIN:
        return PLAIN[origin]
    raise TypeError(
        f"a tool can't take {hint}; use str, int, float, bool, Path, date, datetime, list, dict, "
        "Literal, an Enum, a TypedDict or a dataclass"
    )


def object_of(hints: Mapping[str, object], required: list[str]) -> Shape:
    shapes = {name: shape_of(hint) for name, hint in hints.items()}

    def convert_field(name: str, value: object) -> object:
        try:
            return shapes[name].convert(value)
        except ValueError as error:
            raise Failure(f"{name}: {error}", "invalid") from None

    schema: Schema = {
        "type": "object",
        "properties": {name: shape.schema for name, shape in shapes.items()},
        "required": required,
        "additionalProperties": False,
    }
    return Shape(schema, lambda values: {key: convert_field(key, values[key]) for key in values})


def _is_required(typed_dict: Any, name: str, hint: object) -> bool:
    """With postponed annotations, a TypedDict doesn't know which of its keys are marked."""
    marks: dict[object, bool] = {typing.Required: True, typing.NotRequired: False}
    return marks.get(typing.get_origin(hint), name in typed_dict.__required_keys__)


def _mapping(key_hint: Any, value_hint: object) -> Shape:
    convert_key = key_hint if key_hint in (int, float) else str
    try:
        item = shape_of(value_hint)
    except TypeError:
        item = PLAIN[Any]
    schema: Schema = {"type": "object", "additionalProperties": item.schema or True}
    return Shape(schema, lambda it: {convert_key(key): item.convert(it[key]) for key in it})


def _dataclass(hint: type) -> Shape:
    hints = typing.get_type_hints(hint, include_extras=True)
    fields = [field for field in dataclasses.fields(hint) if field.init]
    required = [it.name for it in fields if it.default is it.default_factory is dataclasses.MISSING]
    shape: Any = object_of({field.name: hints[field.name] for field in fields}, required)
    return Shape(shape.schema, lambda values: hint(**shape.convert(values)))


def _union(choices: list[Shape]) -> Shape:
    def fits(value: Any, schema: Any) -> bool:
        if "enum" in schema:
            return value in schema["enum"]
        own = JSON_TYPES[type(value)]
        if own == schema.get("type") == "object" and "properties" in schema:
            return set(schema["required"]) <= set(value) <= set(schema["properties"])
        return bool(schema.get("type", own) == own)

    def convert(value: object) -> object:
        problem = None
        for choice in choices:
            try:
                if fits(value, choice.schema):
                    return choice.convert(value)
            except ValueError as error:
                problem = error
        if problem:
            raise problem
        return value

    return Shape({"anyOf": [choice.schema for choice in choices]}, convert)


def to_json(value: Any) -> object:
    """Gives `json.dumps` a plainer form of a value in a result."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, PurePath | Decimal):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    raise TypeError(f"a tool can't return a {type(value).__name__}; return text, a dict or a list")
