"""The probe's hooks, which run inside a project's own Python and Node processes.

Otto never imports them. It copies them into a folder, beside the files `settings` and `log`. Both files hold
records: a word, a space, a value and a NUL. `probe.py` lists the words.
"""
