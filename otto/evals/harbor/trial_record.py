"""What Otto gives Harbor after a turn under `harbor run`: its usage, its transcript and its receipt.

Harbor is the framework that runs Terminal-Bench.
"""

import json
from pathlib import Path

from otto.core.messages import Json
from otto.core.text import well_formed
from otto.evals.agent import TrialAgent
from otto.evals.failure_tags import failure_tags, tool_results
from otto.masking.masker import mask_body
from otto.routing.usage_ledger import UsageTotal

FORMAT = "otto-harbor"
VERSION = 1


def harbor_usage(agent: TrialAgent) -> Json:
    """The turn's tokens and cost, as the fields of Harbor's `AgentContext`."""
    # The Otto home was made for this turn alone, so every model call in its usage ledger belongs to this
    # turn.
    ledger = agent.runtime.gateway.ledger
    by_model = {total.name: _usage_fields(total) for total in ledger.totals_by("model")}
    return {**_usage_fields(ledger.total()), "model_usage": by_model}


def write_trial_logs(agent: TrialAgent, folder: Path, max_seconds: float | None) -> Json:
    """Write `transcript.md` and `receipt.json` in Harbor's logs folder, and return the receipt."""
    attempt = agent.last_attempt
    receipt = {
        "format": FORMAT,
        "version": VERSION,
        "status": attempt.status,
        "answer": attempt.answer,
        "criteria": attempt.criteria,
        "max_seconds": max_seconds,
        "tags": failure_tags(tool_results(attempt.events), needs_change=False, changed=False),
        **agent.usage(),
    }
    masked = mask_body(receipt, agent.runtime.config.secrets.values)
    folder.mkdir(parents=True, exist_ok=True)
    _replace_file(folder / "transcript.md", agent.transcript)
    _replace_file(folder / "receipt.json", json.dumps(masked, indent=2))
    return masked


def _replace_file(path: Path, text: str) -> None:
    # The container can write to this folder, and a link that it left there must not be followed.
    path.unlink(missing_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(well_formed(text))


def _usage_fields(total: UsageTotal) -> Json:
    counts = total.to_json()
    return {
        "n_input_tokens": counts["fresh_tokens"] + counts["cached_tokens"],
        "n_cache_tokens": counts["cached_tokens"],
        "n_output_tokens": counts["output_tokens"],
        # Harbor can't show that a cost is only partly known, so such a cost is given as unknown.
        "cost_usd": None if counts["cost_partial"] else counts["cost"],
    }
