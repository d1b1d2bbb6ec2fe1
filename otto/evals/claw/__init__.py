"""`otto eval-claw`, which runs the Claw-Eval benchmark from a checkout of its repository.

Each task has mock web services, such as a mailbox, and tools that call them. Otto starts the services, gives
the agent those tools, and records what it does in a trace. The task's own grader then scores the trace.
"""
