"""The script that starts an observer: `launch.py CONTROL_FD SEARCH_PATH SUPERVISOR_COMMAND...`.

It runs with `-I -S`. It starts the sandbox's supervisor before it imports any of Otto, so that both start at
once. The supervisor must be its child, because on a kernel with Yama only an ancestor of a process may read
that process's memory, which holds the paths that its system calls name.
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
