"""Whether a program only reads, given its arguments. Whatever is not known to, doesn't."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from otto.tools.shell.word_lists import word_list, word_list_text


@dataclass(frozen=True)
class ShellWord:
    """One argument, unquoted.

    Unless it is `literal`, the shell expands it and `text` is only a hint. An `open` word may
    expand to a flag, and a `split` one to any number of words.
    """

    text: str
    literal: bool = True
    may_be_flag: bool = False
    may_split: bool = False


_ANY_WORDS = ShellWord("", literal=False, may_be_flag=True, may_split=True)


def is_harmless_variable(variable: str) -> bool:
    """Programs take no orders from lower-case variables, bar PATH where case is ignored."""
    return variable in word_list("read", "variables") or (
        variable != "path" and re.fullmatch("[a-z][a-z0-9]*(_[a-z0-9]+)?", variable) is not None
    )


def command_only_reads(argv: Sequence[ShellWord]) -> bool:
    if not argv or not argv[0].literal:
        return False
    name, args = argv[0].text, argv[1:]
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
        # A second file is where the output goes.
        return sum(not re.fullmatch("-[cdiu]+", text) for text in texts[:-1]) == 0
    if name == "date":
        return all(re.fullmatch(r"(?s)\+.*|-[uR]|-I[a-z]*|--utc|--iso-8601(=\w+)?", text) for text in texts)
    return name in ("hostname", "exit") and (not args or (name == "exit" and texts[0].isdigit()))


def _has_flag(texts: Sequence[str], flags: Sequence[str]) -> bool:
    for text in texts:
        if text.startswith("--"):
            name = text.partition("=")[0]
            if len(name) > 2 and any(flag.startswith(name) for flag in flags):
                return True
        elif text.startswith("-") and any(f"-{letter}" in flags for letter in text[1:]):
            return True
    return False


def _wrapped_command_only_reads(options: str, args: Sequence[ShellWord]) -> bool:
    for count in range(min(len(args), 8), -1, -1):
        wrapper_args = args[:count]
        if all(arg.literal and " " not in arg.text for arg in wrapper_args) and re.fullmatch(
            options, "".join(f"{arg.text} " for arg in wrapper_args)
        ):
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
        return texts[0] in set(verbs) - {"-"} if texts else "-" in verbs
    if listing := word_list("git", "listing", command):
        flags = [text.partition("=")[0] for text in texts if text.startswith("-")]
        names = len(texts) - len(flags)
        selectors = set(flags) & set(word_list("git", "selectors"))
        # Without "=", these take the next word as their value, even if it looks like a selector.
        if set(flags) - selectors - set(listing) or {"--sort", "--format"} & set(texts):
            return False
        if command == "config":
            # Flags after the key are taken as its new value.
            ordered = all(text.startswith("-") for text in texts[: len(flags)])
            return ordered and (bool(selectors) or (names == 1 and "." in texts[-1]))
        return not names or bool(selectors)
    return False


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
    def regex(end: str) -> str:
        # Versions of sed disagree about a delimiter inside brackets.
        return rf"(?:[^{end}\\\[\n]|\\.|\[\^?+(?:[^{end}\[\]\\\n]|\[:[a-z]+:\])++\])*+"

    address = rf"(?:\d++(?:~\d+)?|\$|\+\d+|/{regex('/')}/I?)"
    substitutions = "|".join(
        rf"s{end}{regex(end)}{end}(?:[^{end}\\\n]|\\.)*+{end}[gpiI\d]*+" for end in map(re.escape, "/|#,@")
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
    # Only after print is > a redirection.
    redirects = ">" in program.partition("print")[2]
    return not redirects and not re.search(r"system|getline|ARGV|SYMTAB|extension|[|@]|\\\n", program)
