"""Otto's home and the configuration files in it. Callers pass the environment in; nothing here reads it."""
