"""`otto acp`: Otto as an agent inside an editor.

The editor and Otto talk over stdin and stdout, in the Agent Client Protocol (ACP).

`launch.py` starts the agent, `agent.py` has the protocol's methods, and `conversation.py` is one open
session.
"""
