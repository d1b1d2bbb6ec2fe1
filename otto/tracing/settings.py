"""The Langfuse project that the environment names."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

CLOUD = "https://cloud.langfuse.com"


@dataclass(frozen=True)
class LangfuseSettings:
    """`url_variable` is where the URL was read from."""

    url: str
    url_variable: str
    public_key: str
    secret_key: str = field(repr=False)
    environment: str
    release: str

    @classmethod
    def read(cls, env: Mapping[str, str]) -> Self | None:
        """None if tracing isn't wanted."""

        def value(name: str) -> str:
            return env.get(name, "").strip()

        public, secret = value("LANGFUSE_PUBLIC_KEY"), value("LANGFUSE_SECRET_KEY")
        off = (
            value("LANGFUSE_TRACING_ENABLED").lower() == "false"
            or value("OTEL_SDK_DISABLED").lower() == "true"
        )
        if off or not (public and secret):
            return None
        variable = next(filter(value, ("LANGFUSE_BASE_URL", "LANGFUSE_HOST")), "LANGFUSE_BASE_URL")
        url = (value(variable) or CLOUD).rstrip("/")
        return cls(
            url, variable, public, secret, value("LANGFUSE_TRACING_ENVIRONMENT"), value("LANGFUSE_RELEASE")
        )

    @property
    def token(self) -> str:
        """The credentials for HTTP basic authentication."""
        return base64.b64encode(f"{self.public_key}:{self.secret_key}".encode(errors="replace")).decode()
