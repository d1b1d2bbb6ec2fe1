"""The tools that a model can call. Each has a module of its own, and `registry` lists them."""
