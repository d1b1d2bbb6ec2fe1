"""Gates: the rules that the agent's loop consults, one to a file.

A gate can deny, hold or ask about a tool call, add a note to its result, or hold an answer. To hold is to
send the model back with a reason. `otto.core.gates` defines the interface.
"""
