"""The observer's entry point, run as a script: it starts the sandbox's keeper and then loads the rest.

The keeper is its child because, where the kernel has Yama, only an ancestor may read a process's memory.
"""

import os
import signal
import socket
import sys

assert sys.platform == "linux"

if __name__ == "__main__":
    control, search_path, *keeper = sys.argv[1:]
    ours, theirs = socket.socketpair()
    if not os.fork():
        os.dup2(theirs.fileno(), 1)
        os.close(int(control))
        os.execv(keeper[0], keeper)
    theirs.close()
    os.close(0)
    # It ends with the keeper, and no sooner.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    sys.path += search_path.split(os.pathsep)
    from otto.snapshots.observer.main_loop import serve

    serve(socket.socket(fileno=int(control)), ours)
