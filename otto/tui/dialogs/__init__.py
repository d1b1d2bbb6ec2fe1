"""The full-screen chat's dialogs, which extend `base.Dialog`. Each is imported only when it first opens."""
