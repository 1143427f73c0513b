"""Writes the manual page and the shell completions. usage: generate.py CAIRN VERSION FOLDER"""

import sys
from pathlib import Path

import completions
from help_text import read_commands
from manual_page import manual_page


def main(program: str, version: str, folder: str) -> None:
    commands = read_commands(program)
    template = Path(__file__).with_name("cairn.1.in").read_text().replace("@VERSION@", version)
    texts = {
        "cairn.1": manual_page(commands, template),
        "cairn": completions.bash(commands),
        "_cairn": completions.zsh(commands),
        "cairn.fish": completions.fish(commands),
    }
    Path(folder).mkdir(exist_ok=True)
    for name, text in texts.items():
        Path(folder, name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
