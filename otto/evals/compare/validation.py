"""Validating the records that users write for `otto eval-compare`, with errors that name the faulty field."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from otto.config.files import unknown_name_message
from otto.core.errors import ConfigError
from otto.core.text import one_line


class UserRecord(BaseModel):
    """A record from a file that the user wrote.

    Give each field a `description` of its valid values, because the error for a bad value quotes it. A field
    `id` that is described as "a string" gets the error "`id` must be a string."
    """

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


RecordType = TypeVar("RecordType", bound=UserRecord)


def validate_record(model: type[RecordType], value: object, location: str) -> RecordType:
    """Return `value` as a `model`, or raise a `ConfigError` that starts with `location`."""
    if not isinstance(value, dict):
        raise ConfigError(f"{location}: this is not an object. Write it as {{...}}.")
    try:
        return model.model_validate(value)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt field is reported both as unknown and as missing. The first of those is more helpful.
    unknown_fields = [problem for problem in problems if problem["type"] == "extra_forbidden"]
    problem = (unknown_fields or problems)[0]
    name = str(problem["loc"][0]) if problem["loc"] else ""
    if name not in model.model_fields:
        raise ConfigError(f"{location}: {unknown_name_message('field', name, list(model.model_fields))}")
    raise ConfigError(f"{location}: `{one_line(name)}` must be {model.model_fields[name].description}.")
