"""Decides whether a program only reads, given its arguments. An unknown program is assumed to write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from otto.tools.shell.word_lists import word_list, word_list_text


@dataclass(frozen=True)
class ShellWord:
    """One word of a command, with its quotes removed."""

    text: str
    # False if the shell expands the word. `text` is then only a hint.
    literal: bool = True
    # Whether it may expand to something that starts with "-".
    may_be_flag: bool = False
    # Whether it may expand to any number of words.
    may_split: bool = False


# Stands for arguments that can't be known, such as those that `xargs` adds.
_ANY_WORDS = ShellWord("", literal=False, may_be_flag=True, may_split=True)


def is_harmless_variable(variable: str) -> bool:
    """Whether setting this variable can't change what a program does.

    Lower-case variables count as harmless, because programs don't read them. The exception is `path`, which
    means PATH on systems that ignore case.
    """
    return variable in word_list("read", "variables") or (
        variable != "path" and re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)?", variable) is not None
    )


def command_only_reads(argv: Sequence[ShellWord]) -> bool:
    if not argv or not argv[0].literal:
        return False
    name = argv[0].text
    args = argv[1:]
    texts = [arg.text for arg in args]
    if name in word_list("read", "always"):
        return True
    if name in word_list("read", "version") and args == [ShellWord("--version")]:
        return True
    if name == "command" and texts[:1] in (["-v"], ["-V"]):
        return args[0].literal
    if (options := word_list_text("read", "wrappers", name)) is not None:
        return _wrapped_command_only_reads(options, [*args, _ANY_WORDS] if name == "xargs" else args)
    if name == "env":
        return _env_only_reads(args)
    if name == "printf":
        # -v and %n assign to a variable.
        return bool(args) and args[0].literal and not re.search(r"^-|%[^a-zA-Z%]*[hjlLtz]*n", texts[0])
    if any(arg.may_be_flag for arg in args):
        return False
    if flags := word_list("read", "unless", name):
        return not _has_flag(texts, flags)
    if name == "find":
        return not set(texts) & set(word_list("read", "find_actions"))
    if name == "git":
        return _git_only_reads(args)
    if name == "sed":
        return _sed_only_reads(args)
    if name in ("awk", "gawk", "mawk"):
        return _awk_only_reads(args)
    if not all(arg.literal for arg in args):
        return False
    if name == "uniq":
        # uniq writes to its second file, so every argument but the last must be a flag.
        return all(re.fullmatch("-[cdiu]+", text) for text in texts[:-1])
    if name == "date":
        return all(re.fullmatch(r"(?s)\+.*|-[uR]|-I[a-z]*|--utc|--iso-8601(=\w+)?", text) for text in texts)
    if name == "exit":
        return not args or texts[0].isdigit()
    return name == "hostname" and not args


def _has_flag(texts: Sequence[str], flags: Sequence[str]) -> bool:
    """Whether any of `flags` is given: alone, in a cluster such as `-xo`, or abbreviated as in `--out`."""
    for text in texts:
        if text.startswith("--"):
            name = text.partition("=")[0]
            if len(name) > 2 and any(flag.startswith(name) for flag in flags):
                return True
        elif text.startswith("-") and any(f"-{letter}" in flags for letter in text[1:]):
            return True
    return False


def _wrapped_command_only_reads(options_pattern: str, args: Sequence[ShellWord]) -> bool:
    """Skip as many arguments as match a wrapper's own options, and check the command that follows."""
    for count in range(min(len(args), 8), -1, -1):
        wrapper_args = args[:count]
        are_plain = all(arg.literal and " " not in arg.text for arg in wrapper_args)
        if are_plain and re.fullmatch(options_pattern, "".join(f"{arg.text} " for arg in wrapper_args)):
            return command_only_reads(args[count:])
    return False


def _env_only_reads(args: Sequence[ShellWord]) -> bool:
    for index, arg in enumerate(args):
        variable, assigns, _ = arg.text.partition("=")
        if not (arg.literal and assigns and is_harmless_variable(variable)):
            return command_only_reads(args[index:])
    return True


def _git_only_reads(args: Sequence[ShellWord]) -> bool:
    while args and args[0].literal and args[0].text.startswith("-"):
        if args[0].text == "-C" and len(args) > 1 and not args[1].may_split:
            args = args[2:]
        elif args[0].text in word_list("git", "options"):
            args = args[1:]
        else:
            return False
    if not args or not args[0].literal:
        return False
    command, *texts = (arg.text for arg in args)
    if _has_flag(texts, word_list("git", "unless")):
        return False
    if command in word_list("git", "read"):
        return True
    if not all(arg.literal for arg in args):
        return False
    if verbs := word_list("git", "verbs", command):
        if command == "remote" and texts[:1] in (["-v"], ["--verbose"]):
            texts = texts[1:]
        # In the list of verbs, "-" stands for no verb at all.
        if not texts:
            return "-" in verbs
        return texts[0] != "-" and texts[0] in verbs
    return _git_only_lists(command, texts)


def _git_only_lists(command: str, texts: Sequence[str]) -> bool:
    """Whether `git branch`, `git tag` or `git config` is used only to print."""
    listing_flags = word_list("git", "listing", command)
    if not listing_flags:
        return False
    flags = [text.partition("=")[0] for text in texts if text.startswith("-")]
    name_count = len(texts) - len(flags)
    selectors = set(flags) & set(word_list("git", "selectors"))
    if set(flags) - selectors - set(listing_flags):
        return False
    # Without "=", these take the next word as their value, even if it looks like a flag such as `--list`.
    if "--sort" in texts or "--format" in texts:
        return False
    if command == "config":
        # git takes a flag after the key as the key's new value.
        flags_come_first = all(text.startswith("-") for text in texts[: len(flags)])
        gets_one_key = name_count == 1 and "." in texts[-1]
        return flags_come_first and (bool(selectors) or gets_one_key)
    return name_count == 0 or bool(selectors)


def _sed_only_reads(args: Sequence[ShellWord]) -> bool:
    scripts: list[ShellWord] = []
    operands: list[ShellWord] = []
    rest = iter(args)
    for arg in rest:
        if not arg.text.startswith("-"):
            operands.append(arg)
        elif re.fullmatch("-[nErsuz]*e", arg.text) and not operands:
            scripts.append(next(rest, _ANY_WORDS))
        elif not re.fullmatch("-[nErsuz]+|--quiet|--silent|--regexp-extended", arg.text):
            return False
    scripts = scripts or operands[:1]
    return bool(scripts) and all(
        script.literal and _sed_script_only_prints(script.text) for script in scripts
    )


def _sed_script_only_prints(script: str) -> bool:
    """Whether a sed script only prints, deletes or substitutes. `w` (write) and `e` (execute) are refused."""

    def regex_until(delimiter: str) -> str:
        # A delimiter inside brackets is refused, because versions of sed read that differently.
        return rf"(?:[^{delimiter}\\\[\n]|\\.|\[\^?+(?:[^{delimiter}\[\]\\\n]|\[:[a-z]+:\])++\])*+"

    address = rf"(?:\d++(?:~\d+)?|\$|\+\d+|/{regex_until('/')}/I?)"
    substitutions = "|".join(
        rf"s{delimiter}{regex_until(delimiter)}{delimiter}(?:[^{delimiter}\\\n]|\\.)*+{delimiter}[gpiI\d]*+"
        for delimiter in map(re.escape, "/|#,@")
    )
    command = (
        rf"(?:{address}(?:, *{address})?)? *+!? *+(?:\{{|(?:[pdqnNl=]|{substitutions}) *+(?=[;}}\n]|\Z))"
    )
    return re.fullmatch(rf"(?:[ ;}}\n]|{command})*+", script) is not None


def _awk_only_reads(args: Sequence[ShellWord]) -> bool:
    if args and args[0].literal and args[0].text.startswith("-F"):
        skip = 2 if args[0].text == "-F" else 1
        if any(arg.may_split for arg in args[:skip]):
            return False
        args = args[skip:]
    # gawk opens a network connection for a file under /inet.
    if not args or not all(arg.literal and not arg.text.startswith(("-", "/inet")) for arg in args):
        return False
    program = args[0].text
    # In awk, ">" redirects only after a print. Elsewhere it compares.
    redirects = ">" in program.partition("print")[2]
    return not redirects and not re.search(r"system|getline|ARGV|SYMTAB|extension|[|@]|\\\n", program)
