"""Formatting a benchmark run's report as lines for the terminal. The HTML report shares some sentences."""

from collections.abc import Iterator, Sequence

from otto.core.messages import Json
from otto.core.text import dollars, duration, one_line, plural, tokens
from otto.evals.outcomes import ERROR_OUTCOMES, FAILED, PASSED
from otto.evals.scores import MIN_TRIALS

MAX_LISTED_FAILURES = 30


def report_lines(report: Json) -> Iterator[str]:
    yield from _failure_lines(report["trials"])
    for name, scores in (*report["strata"].items(), (report["benchmark"], report)):
        yield ""
        yield from _score_lines(one_line(name), scores)
    for group in ("seat", "tool"):
        for name, usage in report[f"by_{group}"].items():
            yield f"  {group} {one_line(name)}: {describe_usage(usage)}"
    if report["receipts"]["table"]:
        yield ""
        yield from _receipt_lines(report["receipts"])
    yield ""
    yield from report_cautions(report)
    yield f"Fingerprint {report['fingerprint']}. Files are in {report['folder']}"


def describe_score(name: str, scores: Json) -> str:
    return f"{name}: {scores['passed']:,} of {scores['total']:,} ({scores['score']:.1%})"


def describe_usage(usage: Json) -> str:
    """Describe the tool calls, model calls, tokens, cost and time in `usage`, leaving out any it lacks."""
    phrases = []
    if "uses" in usage:
        phrases.append(f"{usage['uses']:,} uses ({usage['failures']:,} failed)")
    if usage.get("calls"):
        phrases += [
            f"{usage['calls']:g} calls",
            f"{tokens(usage['tokens'])} tokens ({tokens(usage['fresh_tokens'])} fresh)",
            f"cost {dollars(usage['cost'], usage['cost_partial'])}",
        ]
    if "seconds" in usage:
        phrases.append(duration(usage["seconds"]))
    return ", ".join(phrases)


def _describe_false_verified(receipts: Json) -> str:
    """How many of the trials that Otto called verified were failed by the grader."""
    if not receipts["verified"]:
        return "No trial was verified, so there is no false-verified rate."
    share = f"{receipts['false_verified']} of {receipts['verified']}"
    return f"False verified: {share} ({receipts['false_verified_rate']:.1%})."


def describe_false_claims(receipts: Json) -> list[str]:
    """How many of the trials that Otto called verified, and of those that it called checked, failed."""
    sentences = [_describe_false_verified(receipts)]
    if checked := receipts["table"].get("checked"):
        total = checked[PASSED] + checked[FAILED]
        sentences.append(f"Only checked, and failed by the grader: {checked[FAILED]} of {total}.")
    return sentences


def report_cautions(report: Json) -> list[str]:
    """What a reader should know before trusting the score."""
    rows = report["trials"]
    cautions = []
    # Without a model every trial has the same result, so one is enough.
    if report["needs_model"] and not report["evidence"]:
        cautions.append(
            f"With fewer than {MIN_TRIALS} trials of each task, this score is not evidence. "
            f"Use --trials {MIN_TRIALS} or more."
        )
    cautions += dict.fromkeys(one_line(warning, 400) for row in rows for warning in row["warnings"])
    if seconds := report["conditions"]["settings"]["max_seconds"]:
        cautions.append(f"Each trial had at most {seconds:g} s, which lowers scores.")
    if errors := sum(report["outcomes"][outcome] for outcome in ERROR_OUTCOMES):
        cautions.append(
            f"{plural(errors, 'trial')} ended in an error, which counts as not passed. "
            "To try again, use --retry-failures with --out."
        )
    if retried := sum(row["retries"] > 0 for row in rows):
        cautions.append(f"{plural(retried, 'trial')} ran again after an earlier error.")
    return cautions


def _failure_lines(rows: Sequence[Json]) -> Iterator[str]:
    failures = [row for row in rows if row["outcome"] != PASSED]
    for row in failures[:MAX_LISTED_FAILURES]:
        name = f"{one_line(row['task'], 60)} #{row['trial']}"
        tags = f" [{', '.join(row['tags'])}]" if row["tags"] else ""
        yield f"{row['outcome']}: {name}{tags} {one_line(row['why'], 160)}"
    if len(failures) > MAX_LISTED_FAILURES:
        yield f"and {len(failures) - MAX_LISTED_FAILURES:,} more."


def _score_lines(name: str, scores: Json) -> Iterator[str]:
    yield f"{describe_score(name, scores)}; {describe_usage(scores)}"
    trials = len(scores["pass_at_k"])
    if trials > 1:
        k = str(trials)
        spread = scores["spread"]
        median = scores["median_trial"]
        yield (
            f"  pass@{k} {scores['pass_at_k'][k]:.1%}, pass^{k} {scores['pass_all_k'][k]:.1%}; trials from "
            f"{spread['least']:.1%} to {spread['most']:.1%}; "
            f"median trial #{median['trial']}, {median['score']:.1%}"
        )


def _receipt_lines(receipts: Json) -> Iterator[str]:
    yield f"{'Otto said':<14}{'grader passed':>14}{'failed':>8}"
    for status, counts in receipts["table"].items():
        yield f"{status:<14}{counts[PASSED]:>14}{counts[FAILED]:>8}"
    yield from describe_false_claims(receipts)
