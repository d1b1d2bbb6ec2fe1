"""Rewrite Otto's token shapes from a checkout of https://github.com/betterleaks/betterleaks.

    python -m scripts.token_shapes PATH

Only rules for tokens with a fixed start are kept. The others guess from words nearby, and would mask
ordinary hashes.
"""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from re import _parser

TARGET = Path(__file__).parents[1] / "otto" / "masking"
LEFT_OUT = (
    # Otto finds private keys and passwords in URLs itself.
    *("private-key", "connection-string", "curl-", "sidekiq-", "teams-webhook"),
    # These are published on purpose.
    *("public-key", "posthog-project"),
    # The rule for JWTs covers this one, whose own pattern takes more than linear time.
    "temporal-cloud",
)
MOST_STARTS = 12


def first_group(regex):
    """The text of the first capturing group, and what stands before it."""
    depth, start = 0, None
    for part in re.finditer(r"\\.|\[(?:\\.|\[:\w+:\]|[^\]])*\]|\((?:\?(?!P))?|\)", regex):
        if start is None and part[0] == "(":
            start = part.start()
        if start is not None:
            depth += part[0].startswith("(") - (part[0] == ")")
            if depth == 0:
                return regex[:start], regex[start : part.end()]
    return "", regex


def token_pattern(regex):
    """A rule's pattern for the token alone, in Python's syntax. Otto checks the token's edges itself."""
    ignore_case = "(?i)" in regex
    regex = regex.replace("(?i)", "").replace("[[:alnum:]]", "[A-Za-z0-9]").replace(r"\z", r"\Z")
    before, group = first_group(regex)
    if before in ("", r"\b") or re.fullmatch(r"\(\?:\^\|\[[^]]*\]\)", before):
        regex = group
    regex = re.sub(r"\(\?:\[\^[^]]*\]\|(?:\\Z|\$)\)$", "", regex).replace(r"\b", "")
    return f"(?i){regex}" if ignore_case else regex


def starts_of(items):
    """Each fixed text that a match can start with, and whether the whole match is that text."""
    starts = [("", True)]
    for kind, value in items:
        options = [("", False)]
        if kind is _parser.LITERAL:
            options = [(chr(value), True)]
        elif kind is _parser.ANY:
            # Some rules leave a dot unescaped.
            options = [(".", True)]
        elif kind is _parser.SUBPATTERN:
            options = starts_of(value[3])
        elif kind is _parser.BRANCH:
            options = [option for branch in value[1] for option in starts_of(branch)]
        elif kind is _parser.IN and all(inner is _parser.LITERAL for inner, _ in value):
            options = [(chr(code), True) for _, code in value]
        elif kind is _parser.MAX_REPEAT and value[:2] == (0, 1):
            options = [("", True), *starts_of(value[2])]
        if len(options) > MOST_STARTS:
            options = [("", False)]
        grown = [(start + more, whole) for start, open_ in starts if open_ for more, whole in options]
        starts = [*(start for start in starts if not start[1]), *grown]
    return starts


def shape_of(rule):
    if rule.get("skipReport") or "path" in rule or any(part in rule["id"] for part in LEFT_OUT):
        return None
    pattern = token_pattern(rule["regex"])
    try:
        starts = {start for start, _ in starts_of(_parser.parse(pattern))}
    except re.error:
        return None
    # A rule that starts with a word and then allows a space is looking for that word nearby.
    if re.search(r"\\s|\\n| ", pattern):
        return None
    kept = sorted(start for start in starts if re.match(r"(?!\d\d)[A-Za-z0-9]{2}[A-Za-z0-9_./~-]*$", start))
    return {"id": rule["id"], "starts": kept, "pattern": pattern} if kept else None


def main(checkout):
    rules = tomllib.loads((checkout / "config" / "betterleaks.toml").read_text(encoding="utf-8"))["rules"]
    commit = subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True).strip()
    shapes = ",\n".join(json.dumps(shape) for shape in map(shape_of, rules) if shape)
    source = json.dumps(f"Betterleaks by Zachary Rice and contributors, commit {commit}. See shapes.LICENSE.")
    (TARGET / "shapes.json").write_text(f'{{"source": {source}, "shapes": [\n{shapes}\n]}}\n')
    shutil.copyfile(checkout / "LICENSE", TARGET / "shapes.LICENSE")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
