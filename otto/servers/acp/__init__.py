"""`otto acp`: Otto as an agent inside an editor, speaking the Agent Client Protocol on stdin and stdout.

`launch.py` starts it, `agent.py` has the protocol's methods, and `conversation.py` is one open session.
"""
