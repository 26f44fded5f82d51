"""Reads the files in cases/, whose form cases/README.md describes."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).resolve().parent.parent / "cases"

_STEP = re.compile(
    r"(?:(?P<name>\w+) = )?(?P<call>.+?)(?:(?P<later> &)| (?P<arrow>->|~>) (?P<expected>.+))?"
)
_FIELD = re.compile(r"(\w+)=")


class Setting(NamedTuple):
    topology: str = "single"
    secure: bool = False
    """With a user, passwords and TLS."""


@dataclass
class Case:
    name: str
    setting: Setting = field(default_factory=Setting)
    tests_library: bool = False
    """Whether it is among the few that are worth running again on another library."""
    needs: list[str] = field(default_factory=list)
    lines: list[tuple[str, str]] = field(default_factory=list)
    """Each step's place in its file, and its text."""

    def has_step(self, verb: str) -> bool:
        return any(re.match(rf"(\w+ = )?{verb}\b", text) for _, text in self.lines)

    @property
    def is_long(self) -> bool:
        return bool(self.needs) or self.has_step("(sleep|renewed|lost|silence)")


@dataclass
class Step:
    name: str | None
    verb: str
    arguments: list[Any]
    fields: dict[str, Any]
    in_background: bool
    polls: bool
    expected: str | None


def parse_step(text: str) -> Step:
    found = _STEP.fullmatch(text)
    assert found
    (verb, *arguments), fields = parse_values(found["call"])
    polls = found["arrow"] == "~>"
    later = bool(found["later"])
    return Step(found["name"], verb, arguments, fields, later, polls, found["expected"])


def parse_values(text: str) -> tuple[list[Any], dict[str, Any]]:
    """Splits `a 1 key=[2, 3]` into values and named values. What is not JSON is a bare word."""
    values, named = [], {}
    while text := text.lstrip():
        name = _FIELD.match(text)
        text = text[name.end() :] if name else text
        word = text.split(" ", 1)[0]
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except ValueError:
            value, end = word, len(word)
        if end < len(word):
            value, end = word, len(word)
        text = text[end:]
        if name:
            named[name[1]] = value
        else:
            values.append(value)
    return values, named


def load(full: bool) -> list[Case]:
    cases: list[Case] = []
    for path in sorted(FOLDER.glob("*.txt")):
        blocks: list[list[tuple[str, str]]] = []
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.startswith("== "):
                blocks.append([])
            if line and not line.startswith("#"):
                blocks[-1].append((f"{path.name}:{number}", line))
        for (_, title), *lines in blocks:
            cases += _expand(f"{path.stem}: {title[3:]}", lines, full)
    return cases


def _expand(name: str, lines: list[tuple[str, str]], full: bool) -> Iterator[Case]:
    case, topologies, variants = Case(name), ["single"], [""]
    for place, text in lines:
        word, _, rest = text.partition(" ")
        if word == "on":
            topologies = rest.split()
        elif word == "needs":
            case.needs = rest.split()
        elif word == "each":
            variants = rest.split(" | ")
        elif text == "tests the library":
            case.tests_library = True
        else:
            case.lines.append((place, text))
    if topologies == ["everything"]:
        topologies, full = ["single", "sentinel", "cluster"], True
    settings = [
        Setting(topology, secure)
        for topology in topologies
        for secure in ((False, True) if full else (topology != "single",))
    ]
    for index, variant in enumerate(variants):
        steps = [(place, text.replace("<each>", variant)) for place, text in case.lines]
        for setting in settings if index == 0 else settings[:1]:
            label = ", ".join(filter(None, [variant, setting.topology, setting.secure * "TLS"]))
            run = replace(case, name=f"{name} [{label}]", setting=setting, lines=steps)
            adds_little = setting == Setting() and len(settings) > 1 and not full
            run.tests_library &= index == 0 and not adds_little
            yield run
