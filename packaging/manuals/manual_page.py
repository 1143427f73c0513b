"""The manual page, in the macros of man(7)."""

import re

from help_text import Command


def escaped(text: str) -> str:
    """One line, in which what users type can be copied."""
    for plain, safe in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"), ("~", r"\(ti"):
        text = text.replace(plain, safe)
    return r"\&" + text


def verbatim(lines: list[str]) -> list[str]:
    return [".PP", ".RS 4", ".EX", *map(escaped, lines), ".EE", ".RE"]


def describe(command: Command) -> list[str]:
    lines = [f".SS cairn {command.name}", *verbatim(command.usage)]
    for paragraph in command.paragraphs:
        lines += [".PP", escaped(paragraph)]
    for section in command.sections:
        lines += [".PP", escaped(section.title + ":")]
        for term, meaning in section.entries:
            lines += [".TP", rf"\fB{escaped(term)}\fR", escaped(re.sub(" {2,}", ": ", meaning))]
    return [*lines, ".PP", "Examples:", *verbatim(command.examples)]


def manual_page(commands: list[Command], template: str) -> str:
    lines = []
    for command in commands:
        lines += [".TP 11", f".B {command.name}", escaped(command.summary)]
    for command in commands:
        lines += describe(command)
    return template.replace("@COMMANDS@", "\n".join(lines))
