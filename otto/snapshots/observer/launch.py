"""The script that starts an observer: `launch.py CONTROL_FD SEARCH_PATH SUPERVISOR_COMMAND...`.

The observer is the process that watches a sandbox's writes. The supervisor is the process that runs the
commands inside the sandbox.

This script runs under `python -I -S`. It starts the supervisor before it imports any of Otto, so that the two
processes start up at the same time. The supervisor must be the observer's child, because the observer reads
the paths of each system call from the calling process's memory. With the Yama security module, Linux allows
that only to an ancestor of the process.
"""

import os
import signal
import socket
import sys

assert sys.platform == "linux"

if __name__ == "__main__":
    control_fd, search_path, *supervisor_command = sys.argv[1:]
    supervisor_socket, child_end = socket.socketpair()
    if os.fork() == 0:
        os.dup2(child_end.fileno(), 1)
        os.close(int(control_fd))
        os.execv(supervisor_command[0], supervisor_command)
    child_end.close()
    os.close(0)
    # The observer must record until the sandbox has ended, so it ignores requests to stop.
    for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(signal_number, signal.SIG_IGN)
    sys.path += search_path.split(os.pathsep)
    from otto.snapshots.observer.main_loop import serve

    serve(socket.socket(fileno=int(control_fd)), supervisor_socket)
