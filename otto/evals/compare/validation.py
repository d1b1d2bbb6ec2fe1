"""Checking the files that people write."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from otto.config.files import unknown_name_message
from otto.core.errors import ConfigError
from otto.core.text import one_line


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


F = TypeVar("F", bound=Form)


def filled(form: type[F], given: object, where: str) -> F:
    if not isinstance(given, dict):
        raise ConfigError(f"{where}: this is not an object. Write it as {{...}}.")
    try:
        return form.model_validate(given)
    except ValidationError as error:
        # A misspelt name also shows as a missing one, which says less.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    name = str(fault["loc"][0]) if fault["loc"] else ""
    if name not in form.model_fields:
        raise ConfigError(f"{where}: {unknown_name_message('field', name, list(form.model_fields))}")
    raise ConfigError(f"{where}: `{one_line(name)}` must be {form.model_fields[name].description}.")
