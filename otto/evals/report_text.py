"""The report in a few lines, for a terminal."""

from collections.abc import Iterator

from otto.core.messages import Json
from otto.core.text import dollars, duration, one_line, plural, tokens
from otto.evals.scores import NOT_EVIDENCE
from otto.evals.trial import BROKEN, FAILED, PASSED

MOST_FAILURES = 30


def report_lines(report: Json) -> Iterator[str]:
    failures = [row for row in report["trials"] if row["outcome"] != PASSED]
    for row in failures[:MOST_FAILURES]:
        tags = f" [{', '.join(row['tags'])}]" * bool(row["tags"])
        name = f"{one_line(row['task'], 60)} #{row['trial']}"
        yield f"{row['outcome']}: {name}{tags} {one_line(row['why'], 160)}"
    if len(failures) > MOST_FAILURES:
        yield f"and {len(failures) - MOST_FAILURES:,} more."
    for name, part in (*report["strata"].items(), (report["benchmark"], report)):
        yield from ("", *_score(one_line(name), part))
    for group in ("seat", "tool"):
        yield from (
            f"  {group} {one_line(name)}: {spent(part)}" for name, part in report[f"by_{group}"].items()
        )
    if table := report["receipts"]["table"]:
        yield from ("", f"{'Otto said':<14}{'grader passed':>14}{'failed':>8}")
        yield from (f"{status:<14}{row[PASSED]:>14}{row[FAILED]:>8}" for status, row in table.items())
        yield false_verified(report["receipts"])
    yield from (
        "",
        *report_cautions(report),
        f"Fingerprint {report['fingerprint']}. Files are in {report['folder']}",
    )


def spent(part: Json) -> str:
    used = [f"{part['uses']:,} uses ({part['failures']:,} failed)"] if "uses" in part else []
    if part.get("calls"):
        used += [
            f"{part['calls']:g} calls",
            f"{tokens(part['tokens'])} tokens ({tokens(part['fresh_tokens'])} fresh)",
        ]
        used.append(f"cost {dollars(part['cost'], part['cost_partial'])}")
    return ", ".join([*used, duration(part["seconds"])] if "seconds" in part else used)


def false_verified(receipts: Json) -> str:
    if not receipts["verified"]:
        return "No trial was verified, so there is no false-verified rate."
    share = f"{receipts['false_verified']} of {receipts['verified']}"
    return f"False verified: {share} ({receipts['false_verified_rate']:.1%})."


def report_cautions(report: Json) -> list[str]:
    """What a reader must know before believing the score."""
    # With no model, every trial comes out the same.
    notes = [] if report["evidence"] or not report["needs_model"] else [NOT_EVIDENCE]
    notes += dict.fromkeys(one_line(text, 400) for row in report["trials"] for text in row["warnings"])
    if seconds := report["conditions"]["settings"]["max_seconds"]:
        notes.append(f"Each trial had at most {seconds:g} s, which lowers scores.")
    if broken := sum(report["outcomes"][outcome] for outcome in BROKEN):
        notes.append(f"{plural(broken, 'trial')} broke down, and count as not passed. See --retry-failures.")
    if retried := sum(row["retries"] > 0 for row in report["trials"]):
        notes.append(f"{plural(retried, 'trial')} had broken down before, and ran again.")
    return notes


def _score(name: str, part: Json) -> Iterator[str]:
    yield f"{name}: {part['passed']:,} of {part['total']:,} ({part['score']:.1%}); {spent(part)}"
    if (k := str(len(part["pass_at_k"]))) != "1":
        spread, median = part["spread"], part["median_trial"]
        yield (
            f"  pass@{k} {part['pass_at_k'][k]:.1%}, pass^{k} {part['pass_all_k'][k]:.1%}; trials from "
            f"{spread['least']:.1%} to {spread['most']:.1%}; "
            f"median trial #{median['trial']}, {median['score']:.1%}"
        )
