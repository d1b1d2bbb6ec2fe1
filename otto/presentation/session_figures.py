"""The figures that both chats show about a session: its model, its cost and how full its context is."""

from otto.core.events import Event


class SessionFigures:
    """A session's model, cost and context use. They are read when it opens, and updated from its events."""

    def __init__(self) -> None:
        # The model that last did the work, which may be a fallback for the configured one.
        self.model = ""
        # The cost is in dollars. It is partial if some calls had no known price.
        self.cost: float | None = None
        self.cost_is_partial = False
        # The fraction of the model's context window that is in use, where 1 means full.
        self.context_used: float | None = None
        self._configured_model: str | None = None

    def start_session(self) -> None:
        """Make the next `set_configured_model` take effect, even if it names the same model."""
        self._configured_model = None

    def set_configured_model(self, name: str, context_used: float | None) -> None:
        """Record the model that the next turn would use. Nothing changes if it is the same as last time.

        An empty name means that no endpoint has listed its models yet.
        """
        if name != self._configured_model:
            self._configured_model = name
            self.model = name or self.model
            self.context_used = context_used

    def set_cost(self, dollars: float | None, *, is_partial: bool) -> None:
        self.cost = dollars
        self.cost_is_partial = is_partial

    def apply(self, event: Event) -> None:
        match event["type"]:
            case "call_started" if event.get("job", "work") == "work":
                self.model = event["model"]
            case "call_ended":
                self.cost_is_partial = self.cost_is_partial or event["cost_partial"]
                if event["cost"] is not None:
                    self.cost = (self.cost or 0) + event["cost"]
                usage = event["usage"]
                if event.get("job", "work") == "work" and usage["input_tokens"]:
                    self.context_used = (usage["input_tokens"] + usage["output_tokens"]) / event["window"]
            case "compaction":
                self.context_used = event["after"] / event["window"]
