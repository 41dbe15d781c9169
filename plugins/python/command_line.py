"""Reads the interpreter's options. The gate finds the script among them in the same way."""

import sys
from dataclasses import dataclass, field
from typing import NoReturn

USAGE = "usage: python3 [option] ... [-c cmd | -m mod | file | -] [arg] ..."
# These change nothing that matters in the sandbox.
IGNORED = "bBdiqRsSuvOEX"


@dataclass
class CommandLine:
    # This is `-c`, `-m`, `-` for standard input, or empty for a script.
    mode: str = "-"
    # The code, the module's name or the script's path.
    target: str = ""
    arguments: list[str] = field(default_factory=list)
    warning_filters: list[str] = field(default_factory=list)
    has_safe_path: bool = False


def parse(words: list[str]) -> CommandLine:
    line = CommandLine(arguments=list(words))
    rest = line.arguments
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        letters = {"--version": "V", "--help": "h"}.get(word, word[1:])
        while letters:
            option, letters, value = letters[0], letters[1:], ""
            if option in "cmWX":
                if not letters and not rest:
                    refuse(f"Argument expected for the -{option} option")
                value, letters = letters or rest.pop(0), ""
            if option in "cm":
                line.mode, line.target = f"-{option}", value
                return line
            if option == "W":
                line.warning_filters.append(value)
            elif option in "IP":
                line.has_safe_path = True
            elif option in "Vh?":
                print(f"Python {sys.version.split()[0]}" if option == "V" else USAGE)
                sys.exit()
            elif option not in IGNORED:
                refuse(f"Unknown option: {word}")
    if rest and (script := rest.pop(0)) != "-":
        line.mode, line.target = "", script
    return line


def refuse(problem: str) -> NoReturn:
    print(problem, USAGE, sep="\n", file=sys.stderr)
    sys.exit(2)
