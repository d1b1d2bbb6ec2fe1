"""Confining commands: bubblewrap or Landlock on Linux, Seatbelt on macOS."""

from otto.execution.sandbox.backends import Backend, backend
from otto.execution.sandbox.confining import Confining
from otto.execution.sandbox.denial_detection import stopped
from otto.execution.sandbox.policy import Policy, credentials, default_caches
from otto.execution.sandbox.session import Sandbox

__all__ = ["Backend", "Confining", "Policy", "Sandbox", "backend", "credentials", "default_caches", "stopped"]
