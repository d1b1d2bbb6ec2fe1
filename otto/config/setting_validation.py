"""Checks and converts the value of one setting, with pydantic.

pydantic is slow to import, so this module is loaded only when the user has set something.
A setting's type and its `metadata` in `otto.config.settings.Settings` say what is valid.
"""

from dataclasses import Field
from typing import Annotated, Any, get_args

import pydantic

from otto.core.errors import ConfigError
from otto.core.text import one_line

_NUMBER_TYPES = (int, float, float | None)


def validate_setting(setting: Field[Any], value: object, source: str) -> Any:
    """The value in the setting's own type. `source` says where it was set, for the error message."""
    try:
        return pydantic.TypeAdapter(_constrained_type(setting)).validate_python(_normalize(setting, value))
    except ValueError:
        default = "none" if setting.default in (None, ()) else str(setting.default).lower()
        shown = f'"{value}"' if isinstance(value, str) else str(value).lower()
        raise ConfigError(
            f"{source} must be {_describe_valid_values(setting)}, not {one_line(shown, 60)}. "
            f"Change it, or remove it to use the default, {default}."
        ) from None


def _constrained_type(setting: Field[Any]) -> Any:
    if item_constraints := setting.metadata.get("items"):
        item_type: Any = Annotated[get_args(setting.type)[0], pydantic.Field(**item_constraints)]
        return tuple[item_type, ...]
    constraints: dict[str, Any] = {}
    if setting.type is str:
        constraints = {"min_length": 1, "pattern": setting.metadata.get("pattern")}
    elif setting.type in _NUMBER_TYPES:
        constraints = {"ge": 0} if setting.metadata.get("allows_zero") else {"gt": 0}
        if setting.type is not int:
            constraints["allow_inf_nan"] = False
    return Annotated[setting.type, pydantic.Field(**constraints)]


def _normalize(setting: Field[Any], value: object) -> object:
    if "items" in setting.metadata:
        items = _as_list(value)
        for item in items:
            _refuse_boolean(item)
        return items
    if setting.type is not bool:
        _refuse_boolean(value)
    if isinstance(value, str) and setting.name == "embedder":
        # Only a model's own name keeps its letter case.
        endpoint, colon, model = value.partition(":")
        return endpoint.strip().lower() + colon + model.strip()
    if isinstance(value, str) and setting.metadata.get("ignores_case"):
        return value.strip().lower()
    return value


def _as_list(value: object) -> list[object]:
    """Text, as in a variable, is split at its commas. Any other single value becomes a list of one."""
    if isinstance(value, str):
        return [item.strip() for item in value.strip("[]").split(",") if item.strip()]
    return value if isinstance(value, list) else [value]


def _refuse_boolean(value: object) -> None:
    # pydantic would read true as 1.
    if isinstance(value, bool):
        raise ValueError("a boolean is not valid here")


def _describe_valid_values(setting: Field[Any]) -> str:
    if "description" in setting.metadata:
        return str(setting.metadata["description"])
    if setting.type in _NUMBER_TYPES:
        kind = "a whole number" if setting.type is int else "a number"
        return f"{kind} from 0 up" if setting.metadata.get("allows_zero") else f"{kind} above 0"
    if choices := get_args(setting.type):
        return "one of " + ", ".join(choices)
    return "true or false" if setting.type is bool else "text"
