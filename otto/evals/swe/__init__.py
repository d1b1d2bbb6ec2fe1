"""`otto eval-swe`, which runs SWE-bench (Jimenez et al., arXiv:2310.06770).

An instance is a bug report for a repository, with a container image of that repository. The agent fixes the
bug in a container, and the official `swebench` package grades its patch.
"""
