"""Checks parsed JSON against one of the TypedDicts in `otto.core`, with pydantic.

pydantic is slow to import, so this module is loaded only when a session is imported.
"""

import operator
from collections.abc import Mapping
from functools import cache, reduce
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import typing_extensions
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, with_config

from otto.core import entry_bodies, json_types
from otto.core.messages import ModelRef
from otto.core.modes import MODES
from otto.core.text import well_formed

_MAX_PATH_BYTES = 4096
_MAX_NAME_BYTES = 255


def _check_folder_path(path: str) -> str:
    names = well_formed(path).replace("\\", "/").encode().split(b"/")
    path_bytes = sum(map(len, names)) + len(names)
    if "\0" in path or path_bytes > _MAX_PATH_BYTES or max(map(len, names)) > _MAX_NAME_BYTES:
        raise ValueError("no folder can have this name")
    return path


def _check_model_name(name: str) -> str:
    ModelRef.parse(name)
    return name


def _check_vendor_data(native: Mapping[str, Any]) -> Mapping[str, Any]:
    """Check a message block's `native` data, which a vendor sent and wants back unchanged.

    It has one object for each vendor API. Only the key `field` of such an object is checked, because Otto
    reads only that key.
    """
    for data in native.values():
        if not isinstance(data, dict) or not isinstance(data.get("field", ""), str):
            raise ValueError("each value must be an object, whose `field` is text")
    return native


# What pydantic checks for each label in `Annotated[type, "label"]`.
_CONSTRAINTS: Mapping[str, object] = {
    "count": Field(ge=0, le=10**12),
    "positive count": Field(gt=0, le=10**12),
    "amount": Field(ge=0, le=1e11),
    "token ratio": Field(ge=0.01, le=100),
    "pair": Field(min_length=2, max_length=2),
    "not empty": Field(min_length=1),
    "sha256": Field(pattern="^[0-9a-f]{64}$"),
    "base64": Field(pattern="^[A-Za-z0-9+/]+={0,2}$"),
    "folder path": AfterValidator(_check_folder_path),
    "model name": AfterValidator(_check_model_name),
    "vendor data": AfterValidator(_check_vendor_data),
    "tagged by type": Field(discriminator="type"),
    "tagged by kind": Field(discriminator="kind"),
    "tagged by stage": Field(discriminator="stage"),
}
# For these labels, pydantic checks another type in place of the annotated one.
_REPLACEMENT_TYPES: Mapping[str, object] = {
    "mode name": Literal[*MODES],
    "image type": Literal["image/png", "image/jpeg"],
    # Stored logs may have null as the `session` of a `turn_end` entry, if they came from a version 1 export
    # with no id.
    "may be null": str | None,
}
# An unknown field is refused in these types, because Otto passes on all of their fields, known or not.
_CLOSED_TYPES = (
    json_types.StoredText,
    json_types.StoredToolCall,
    json_types.StoredImage,
    json_types.StoredOpaque,
    json_types.ToolSpecJson,
    json_types.AttachedImage,
    json_types.SkippedFile,
    entry_bodies.UndoBody,
)


def validate_json(expected_type: Any, value: object) -> None:
    """Raise pydantic's `ValidationError`, which is a `ValueError`, unless `value` has the type."""
    _adapter(expected_type).validate_python(value, strict=True)


@cache
def _adapter(expected_type: Any) -> TypeAdapter[Any]:
    return TypeAdapter(_pydantic_type(expected_type))


def _pydantic_type(annotation: Any) -> Any:
    """The same type with each label turned into a constraint, and each TypedDict rebuilt for pydantic."""
    if is_typeddict(annotation):
        return _rebuild_typed_dict(annotation)
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        inner, label = arguments
        if label in _REPLACEMENT_TYPES:
            return _REPLACEMENT_TYPES[label]
        return Annotated[_pydantic_type(inner), _CONSTRAINTS[label]]
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_pydantic_type, arguments))
    if origin in (Required, NotRequired):
        return _pydantic_type(arguments[0])
    if origin in (list, dict, Mapping):
        return origin[*map(_pydantic_type, arguments)]
    return annotation


@cache
def _rebuild_typed_dict(typed_dict: Any) -> Any:
    """A copy of a TypedDict for pydantic.

    Before Python 3.12, pydantic accepts only the TypedDict from typing_extensions.
    """
    fields: dict[str, Any] = {}
    for name, annotation in get_type_hints(typed_dict, include_extras=True).items():
        field_type = _pydantic_type(annotation)
        fields[name] = field_type if name in typed_dict.__required_keys__ else NotRequired[field_type]
    make_typed_dict: Any = typing_extensions.TypedDict
    config = ConfigDict(allow_inf_nan=False, extra="forbid" if typed_dict in _CLOSED_TYPES else "ignore")
    return with_config(config)(make_typed_dict(typed_dict.__name__, fields))
