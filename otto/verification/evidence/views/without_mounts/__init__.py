"""Views for machines that can't mount files at the workspace's own path.

A test runner's command on the files that are on disk runs in the workspace, and what it changed is then put
back (`in_place`). Every other command runs in a *copy* (`copy_view`). Start reading at `views`.

A copy is made in two steps. A *plan* says what belongs at each path (`plan`, with `dependencies` and
`repositories`), and `copy_folder` makes a folder match the plan. `paths` and `variables` lead commands to the
copy. The *probe* is a hook in each Python and Node process, which records the files that it uses (`probe`).
"""
