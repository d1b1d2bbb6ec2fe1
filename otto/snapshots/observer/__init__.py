"""The observer: a process that sees each write in the Linux sandbox before it happens, and saves the file.

The kernel pauses every system call that would change a file, and lets it go on when the observer answers.
Such a call is a *held call*. The observer is a separate process, so that commands never wait for Otto's
interpreter, and so that its records survive if Otto is killed.

`client` is Otto's side. In the observer, `launch` starts `main_loop`, which passes each held call to
`write_recorder`. That asks `path_policy` what to do with each path. `other_writers` notices when a program
outside the sandbox writes to the same file, and `moved_in` notices files that come from an untracked place.
"""
