"""Running commands: on the host, in a sandbox or in a container."""
