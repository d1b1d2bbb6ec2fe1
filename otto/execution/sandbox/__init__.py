"""Confining commands: bubblewrap or Landlock on Linux, Seatbelt on macOS."""

from otto.execution.sandbox.backends import SandboxBackend, find_backend
from otto.execution.sandbox.confining import ConfiningExecutor
from otto.execution.sandbox.denial_detection import detect_denial
from otto.execution.sandbox.policy import SandboxPolicy, credential_paths, default_caches
from otto.execution.sandbox.session import Sandbox

__all__ = [
    "ConfiningExecutor",
    "Sandbox",
    "SandboxBackend",
    "SandboxPolicy",
    "credential_paths",
    "default_caches",
    "detect_denial",
    "find_backend",
]
