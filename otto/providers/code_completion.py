"""Filling in code and predicting edits, which have endpoints of their own and are not streamed."""

from typing import Any

from otto.core.messages import Json
from otto.core.models import Endpoint, FillInMiddle, NextEdit, Stop, Usage
from otto.providers.json_access import count, dig

INFILL = "infill"


def speaks_infill(endpoint: Endpoint) -> bool | None:
    """None where only the server can tell."""
    if endpoint.serve or endpoint.name == "llamacpp":
        return True
    return False if endpoint.name in ("mistral", "inception") else None


def is_llama_cpp(listing: Any) -> bool:
    models = dig(listing, "data")
    return isinstance(models, list) and any(dig(model, "owned_by") == "llamacpp" for model in models)


def outgoing(job: FillInMiddle | NextEdit, model: str, most: int | None, infill: bool) -> tuple[str, Json]:
    limit = {"n_predict" if infill else "max_tokens": most} if most else {}
    if isinstance(job, NextEdit):
        messages = [{"role": "user", "content": _tagged(job)}]
        return "edit/completions", {"model": model, "messages": messages, **limit}
    if infill:
        return INFILL, {"model": model, "input_prefix": job.before, "input_suffix": job.after, **limit}
    return "fim/completions", {"model": model, "prompt": job.before, "suffix": job.after, **limit}


def read(path: str, body: Any) -> tuple[str, Stop, Usage]:
    """Raises a lookup or type error for any other shape."""
    if path == INFILL:
        text, reason = body["content"], body.get("stop_type")
        usage = Usage(count(body, "tokens_evaluated"), output=count(body, "tokens_predicted"))
    else:
        choice = body["choices"][0]
        # Inception's fill-in has `text`. Its edits, and Mistral's fill-in, have a chat message.
        text = choice["text"] if "text" in choice else choice["message"]["content"]
        reason = choice.get("finish_reason")
        cached = count(body, "usage", "prompt_tokens_details", "cached_tokens")
        fresh = max(0, count(body, "usage", "prompt_tokens") - cached)
        usage = Usage(fresh, cached, output=count(body, "usage", "completion_tokens"))
    if not isinstance(text, str):
        text = "".join(part.get("text", "") for part in text or ())
    if reason == "content_filter":
        return text, "refusal", usage
    return text, "length" if reason in ("length", "model_length", "limit") else "end", usage


def _tagged(job: NextEdit) -> str:
    def section(name: str, text: str) -> str:
        return f"<|{name}|>\n{text.removesuffix(chr(10))}\n<|/{name}|>\n"

    region = section("code_to_edit", f"{job.before}<|cursor|>{job.after}")
    return "\n".join(
        [
            section("recently_viewed_code_snippets", ""),
            section("current_file_content", f"current_file_path: {job.path}\n{job.above}{region}{job.below}"),
            section("edit_diff_history", "\n".join(job.history)),
        ]
    )
