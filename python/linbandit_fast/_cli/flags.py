"""Library messages name arguments, as in `batch=5`. A command shows its flags: --batch 5."""

import argparse
import ast
import re
import shlex
import sys

_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""  # the user's own text
_LITERAL = rf"True|False|-?\d+(?:\.\d+)?|{_QUOTED}|\[{_QUOTED}(?:, {_QUOTED})*\]"
_ARGUMENT = re.compile(rf"{_QUOTED}|^(\w+)(?= must )|`(\w+)(?:=({_LITERAL}))?`")
_NOT_FLAGS = ("argv", "file", "results", "run")


def say(args: argparse.Namespace, *lines: object, prefix: str = "") -> None:
    """Tell the user something, in the command's terms, without mixing it into the output."""

    def flag(match: re.Match[str]) -> str:
        name = match[1] or match[2] or ""
        if name not in args or name in _NOT_FLAGS:
            return match[0]
        name, value = name.replace("_", "-"), ast.literal_eval(match[3] or "True")
        if isinstance(value, bool):
            return f"--{name}" if value else f"--no-{name}"
        return f"--{name} {shlex.quote(','.join(value) if isinstance(value, list) else str(value))}"

    for line in lines:
        print(prefix + _ARGUMENT.sub(flag, " ".join(str(line).splitlines())), file=sys.stderr)
