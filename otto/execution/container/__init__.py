"""Files and commands in a running Docker or Podman container."""
