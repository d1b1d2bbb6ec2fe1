"""Building requests to code completion models, and reading their responses.

There are two kinds of request: filling a gap in code, and predicting the next edit. Neither is streamed.
"""

from typing import Any

from otto.core.messages import Json
from otto.core.models import Endpoint, FillInMiddle, NextEdit, Stop, Usage
from otto.providers.json_access import nested_count, nested_value

# The URL path at which a llama.cpp server fills a gap in code.
INFILL = "infill"


def uses_infill(endpoint: Endpoint) -> bool | None:
    """Whether the endpoint uses llama.cpp's /infill path. None if the server has to be asked."""
    if endpoint.serve or endpoint.name == "llamacpp":
        return True
    return False if endpoint.name in ("mistral", "inception") else None


def is_llama_cpp(listing: Any) -> bool:
    models = nested_value(listing, "data")
    return isinstance(models, list) and any(nested_value(model, "owned_by") == "llamacpp" for model in models)


def build_request(
    task: FillInMiddle | NextEdit, model: str, max_tokens: int | None, infill: bool
) -> tuple[str, Json]:
    """The path and the body of a request to a code model."""
    limit_field = "n_predict" if infill else "max_tokens"
    limit = {limit_field: max_tokens} if max_tokens else {}
    if isinstance(task, NextEdit):
        messages = [{"role": "user", "content": _next_edit_prompt(task)}]
        return "edit/completions", {"model": model, "messages": messages, **limit}
    if infill:
        return INFILL, {"model": model, "input_prefix": task.before, "input_suffix": task.after, **limit}
    return "fim/completions", {"model": model, "prompt": task.before, "suffix": task.after, **limit}


def read_response(path: str, body: Any) -> tuple[str, Stop, Usage]:
    """The text, stop reason and usage in a response. Any other shape raises a lookup or type error."""
    if path == INFILL:
        text = body["content"]
        reason = body.get("stop_type")
        usage = Usage(nested_count(body, "tokens_evaluated"), output=nested_count(body, "tokens_predicted"))
    else:
        choice = body["choices"][0]
        # The vendor Inception returns a filled gap in `text`. Inception's edits, and Mistral's filled gaps,
        # come as a chat message.
        text = choice["text"] if "text" in choice else choice["message"]["content"]
        reason = choice.get("finish_reason")
        cached = nested_count(body, "usage", "prompt_tokens_details", "cached_tokens")
        fresh = max(0, nested_count(body, "usage", "prompt_tokens") - cached)
        usage = Usage(fresh, cached, output=nested_count(body, "usage", "completion_tokens"))
    if not isinstance(text, str):
        text = "".join(part.get("text", "") for part in text or ())
    if reason == "content_filter":
        return text, "refusal", usage
    return text, "length" if reason in ("length", "model_length", "limit") else "end", usage


def _next_edit_prompt(task: NextEdit) -> str:
    """The prompt for a next edit, in the tags that Inception's edit model expects."""

    def section(name: str, text: str) -> str:
        content = text.removesuffix("\n")
        return f"<|{name}|>\n{content}\n<|/{name}|>\n"

    region = section("code_to_edit", f"{task.before}<|cursor|>{task.after}")
    return "\n".join(
        [
            section("recently_viewed_code_snippets", ""),
            section(
                "current_file_content", f"current_file_path: {task.path}\n{task.above}{region}{task.below}"
            ),
            section("edit_diff_history", "\n".join(task.history)),
        ]
    )
