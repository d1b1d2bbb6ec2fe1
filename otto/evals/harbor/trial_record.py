"""What Otto leaves with Harbor: its usage, and the files in the logs folder."""

import json
from pathlib import Path

from otto.core.messages import Json
from otto.core.text import well_formed
from otto.evals.agent import TrialAgent
from otto.evals.failure_tags import failure_tags, tool_results
from otto.masking.masker import mask_body
from otto.routing.usage_ledger import UsageTotal

FORMAT, VERSION = "otto-harbor", 1


def usage(agent: TrialAgent) -> Json:
    """The fields of Harbor's `AgentContext`. The home is this turn's alone, so its whole ledger counts."""
    ledger = agent.runtime.gateway.ledger
    by_model = {total.name: _figures(total) for total in ledger.totals_by("model")}
    return {**_figures(ledger.total()), "model_usage": by_model}


def leave(agent: TrialAgent, folder: Path, seconds: float | None) -> Json:
    """Write the transcript and the receipt, and return the receipt."""
    attempt = agent.last_attempt
    end = next((event for event in reversed(attempt.events) if event["type"] == "turn_end"), {})
    receipt = {
        "format": FORMAT,
        "version": VERSION,
        "status": attempt.status,
        "answer": attempt.answer,
        "criteria": end.get("criteria", []),
        "max_seconds": seconds,
        "tags": failure_tags(tool_results(attempt.events), needs_change=False, changed=False),
        **agent.usage(),
    }
    masked: Json = mask_body(receipt, agent.runtime.config.secrets.values)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in (("transcript.md", agent.transcript), ("receipt.json", json.dumps(masked, indent=2))):
        # The container shares this folder, and a link left in it must not be followed.
        (folder / name).unlink(missing_ok=True)
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(well_formed(text))
    return masked


def _figures(total: UsageTotal) -> Json:
    """Harbor has no mark for a cost that is only partly known, so that counts as unknown."""
    figures = total.to_json()
    return {
        "n_input_tokens": figures["fresh_tokens"] + figures["cached_tokens"],
        "n_cache_tokens": figures["cached_tokens"],
        "n_output_tokens": figures["output_tokens"],
        "cost_usd": None if figures["cost_partial"] else figures["cost"],
    }
