"""The `exercise` tool. One call of it is a walk: a list of steps that operate a program and check it.

`tool` receives the call, `plan` parses it, `runner` carries out the steps through a driver from
`otto.automation`, `assertions` checks each step, and `report` writes the result.
"""
