"""Parses the `--help` of cairn and of its commands: the one source of every other manual."""

import re
import subprocess
from dataclasses import dataclass, field

ENTRY = re.compile(r" {2,6}(\S.*?)(?: {2,}(\S.*))?")
OPTION = re.compile(r"(?:-(\w), )?--([\w-]+)(?: (\S+))?")
CONTINUATION = " " * 8


@dataclass
class Option:
    letter: str
    name: str
    value: str  # what the help calls it, or "" if it takes none
    summary: str

    def spellings(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]


@dataclass
class Section:
    title: str
    entries: list[tuple[str, str]] = field(default_factory=list)  # a term and its meaning


@dataclass
class Command:
    name: str
    summary: str
    usage: list[str] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    def options(self) -> list[Option]:
        found = []
        for term, meaning in (entry for section in self.sections for entry in section.entries):
            if match := OPTION.fullmatch(term):
                letter, name, value = match.groups("")
                found.append(Option(letter, name, value, re.split(r"[;:.] | \(", meaning)[0]))
            elif term.startswith("-"):
                raise ValueError(f"cairn {self.name} --help: cannot read the option '{term}'")
        return found

    def choices(self, option: Option) -> list[str]:
        """A value is written as `cpu|wall`, or as FORMAT beside a section called Formats."""
        if option.value.islower():
            return option.value.split("|")
        lists = [each for each in self.sections if each.title.upper() == option.value + "S"]
        return [term for section in lists for term, _ in section.entries]

    def runs_command(self) -> bool:
        return any("-- COMMAND" in line for line in self.usage)


def parse_section(title: str, lines: list[str]) -> Section:
    section = Section(title)
    for line in lines:
        if line.startswith(CONTINUATION):
            term, meaning = section.entries.pop()
            section.entries.append((term, f"{meaning} {line.strip()}".strip()))
        elif match := ENTRY.fullmatch(line):
            section.entries.append((match[1], match[2] or ""))
        else:
            raise ValueError(f"cannot read this line of {title}: {line}")
    return section


def parse(name: str, summary: str, text: str) -> Command:
    command = Command(name, summary)
    for block in text.strip().split("\n\n"):
        first, *rest = block.split("\n")
        if first.startswith("usage: "):
            command.usage = [line[len("usage: ") :] for line in [first, *rest]]
        elif first == "Examples:":
            command.examples = [line[2:] for line in rest]
        elif first.endswith(":") and rest and rest[0].startswith("  "):
            command.sections.append(parse_section(first[:-1], rest))
        else:
            command.paragraphs.append(" ".join([first, *rest]))
    return command


def read_commands(program: str) -> list[Command]:
    """All commands but `help`."""

    def ask(*words: str) -> str:
        return subprocess.check_output([program, "help", *words], text=True)

    (listing,) = parse("", "", ask()).sections
    return [parse(name, about, ask(name)) for name, about in listing.entries if name != "help"]
