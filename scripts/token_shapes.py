"""Rewrite Otto's token shapes from a checkout of https://github.com/betterleaks/betterleaks.

    python -m scripts.token_shapes PATH

The shapes are the patterns by which Otto masks API tokens, in otto/masking/shapes.json. Only the rules
for tokens with a fixed prefix are kept. The others guess from words nearby, and would mask ordinary hashes.
"""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from re import _parser

OUTPUT_FOLDER = Path(__file__).parents[1] / "otto" / "masking"
# A rule is left out if its id contains one of these.
EXCLUDED_RULES = (
    # Otto finds private keys and passwords in URLs itself.
    *("private-key", "connection-string", "curl-", "sidekiq-", "teams-webhook"),
    # These are published on purpose.
    *("public-key", "posthog-project"),
    # The rule for JWTs covers this one, whose own pattern takes more than linear time.
    "temporal-cloud",
)
# A part of a pattern with more alternatives than this ends the prefix.
MAX_ALTERNATIVES = 12


def split_at_first_group(regex):
    """The text before a regex's first capturing group, and the text of that group."""
    depth = 0
    start = None
    # This matches an escape, a character class, or a parenthesis. Only the last changes the depth.
    for part in re.finditer(r"\\.|\[(?:\\.|\[:\w+:\]|[^\]])*\]|\((?:\?(?!P))?|\)", regex):
        if start is None and part[0] == "(":
            start = part.start()
        if start is not None:
            if part[0].startswith("("):
                depth += 1
            elif part[0] == ")":
                depth -= 1
            if depth == 0:
                return regex[:start], regex[start : part.end()]
    return "", regex


def token_pattern(regex):
    """A rule's pattern for the token alone, in Python's syntax. Otto checks the token's edges itself."""
    ignore_case = "(?i)" in regex
    regex = regex.replace("(?i)", "").replace("[[:alnum:]]", "[A-Za-z0-9]").replace(r"\z", r"\Z")
    before, group = split_at_first_group(regex)
    if before in ("", r"\b") or re.fullmatch(r"\(\?:\^\|\[[^]]*\]\)", before):
        regex = group
    regex = re.sub(r"\(\?:\[\^[^]]*\]\|(?:\\Z|\$)\)$", "", regex).replace(r"\b", "")
    return f"(?i){regex}" if ignore_case else regex


def fixed_prefixes(items):
    """The fixed texts with which a match of a parsed regex can start.

    Each is paired with whether it is the whole match so far. Only such a prefix can grow by the next item.
    """
    prefixes = [("", True)]
    for kind, value in items:
        options = [("", False)]
        if kind is _parser.LITERAL:
            options = [(chr(value), True)]
        elif kind is _parser.ANY:
            # Some rules leave a dot unescaped.
            options = [(".", True)]
        elif kind is _parser.SUBPATTERN:
            options = fixed_prefixes(value[3])
        elif kind is _parser.BRANCH:
            options = [option for branch in value[1] for option in fixed_prefixes(branch)]
        elif kind is _parser.IN and all(inner is _parser.LITERAL for inner, _ in value):
            options = [(chr(code), True) for _, code in value]
        elif kind is _parser.MAX_REPEAT and value[:2] == (0, 1):
            options = [("", True), *fixed_prefixes(value[2])]
        if len(options) > MAX_ALTERNATIVES:
            options = [("", False)]
        extended = [
            (prefix + text, whole) for prefix, can_grow in prefixes if can_grow for text, whole in options
        ]
        prefixes = [*(prefix for prefix in prefixes if not prefix[1]), *extended]
    return prefixes


def rule_to_shape(rule):
    """A rule as an entry of shapes.json, or None if the rule is not kept."""
    if rule.get("skipReport") or "path" in rule or any(part in rule["id"] for part in EXCLUDED_RULES):
        return None
    pattern = token_pattern(rule["regex"])
    try:
        prefixes = {start for start, _ in fixed_prefixes(_parser.parse(pattern))}
    except re.error:
        return None
    # A rule that starts with a word and then allows a space is looking for that word nearby.
    if re.search(r"\\s|\\n| ", pattern):
        return None
    kept = sorted(start for start in prefixes if re.match(r"(?!\d\d)[A-Za-z0-9]{2}[A-Za-z0-9_./~-]*$", start))
    return {"id": rule["id"], "starts": kept, "pattern": pattern} if kept else None


def main(checkout):
    rules = tomllib.loads((checkout / "config" / "betterleaks.toml").read_text(encoding="utf-8"))["rules"]
    commit = subprocess.check_output(["git", "-C", checkout, "rev-parse", "HEAD"], text=True).strip()
    shapes = ",\n".join(json.dumps(shape) for shape in map(rule_to_shape, rules) if shape)
    source = json.dumps(f"Betterleaks by Zachary Rice and contributors, commit {commit}. See shapes.LICENSE.")
    (OUTPUT_FOLDER / "shapes.json").write_text(f'{{"source": {source}, "shapes": [\n{shapes}\n]}}\n')
    shutil.copyfile(checkout / "LICENSE", OUTPUT_FOLDER / "shapes.LICENSE")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
