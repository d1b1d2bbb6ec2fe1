"""The settings for sending traces to Langfuse, which come from environment variables."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

DEFAULT_URL = "https://cloud.langfuse.com"


@dataclass(frozen=True)
class LangfuseSettings:
    """Where traces go and how they are labelled.

    `url_variable` is the name of the environment variable that sets `url`, to show in error messages.
    """

    url: str
    url_variable: str
    public_key: str
    secret_key: str = field(repr=False)
    environment: str
    release: str

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> Self | None:
        """The settings, or None if a key is missing or tracing is switched off."""

        def value(name: str) -> str:
            return env.get(name, "").strip()

        public_key = value("LANGFUSE_PUBLIC_KEY")
        secret_key = value("LANGFUSE_SECRET_KEY")
        is_switched_off = (
            value("LANGFUSE_TRACING_ENABLED").lower() == "false"
            or value("OTEL_SDK_DISABLED").lower() == "true"
        )
        if is_switched_off or not public_key or not secret_key:
            return None
        url_variable = "LANGFUSE_BASE_URL"
        if not value(url_variable) and value("LANGFUSE_HOST"):
            url_variable = "LANGFUSE_HOST"
        return cls(
            url=(value(url_variable) or DEFAULT_URL).rstrip("/"),
            url_variable=url_variable,
            public_key=public_key,
            secret_key=secret_key,
            environment=value("LANGFUSE_TRACING_ENVIRONMENT"),
            release=value("LANGFUSE_RELEASE"),
        )

    @property
    def basic_auth_token(self) -> str:
        """The two keys, encoded for HTTP basic authentication."""
        return base64.b64encode(f"{self.public_key}:{self.secret_key}".encode(errors="replace")).decode()
