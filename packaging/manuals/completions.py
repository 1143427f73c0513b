"""Completions for bash, zsh and fish."""

import shlex

from help_text import Command, Option


def value_kind(command: Command, option: Option) -> str:
    kinds = {"FILE": "file", "OUT": "file", "PATH": "folder", "DIR": "folder"}
    if command.choices(option):
        return "choice"
    return "pid" if option.value.startswith("PID") else kinds.get(option.value, "other")


BASH = """\
_cairn() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} words= i
    [[ $word != = ]] || word=
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD-2]}}
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${{COMP_WORDS[i]}} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif ((COMP_CWORD == i + 1)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        return
    done
    if ((COMP_CWORD == 1)) || [[ ${{COMP_WORDS[1]}} == help ]]; then
        words="{names}"
    else
        case "${{COMP_WORDS[1]}} $previous" in
{values}
        *)
            [[ $word == -* ]] || return 0
            case ${{COMP_WORDS[1]}} in
{options}
            esac
            ;;
        esac
    fi
    compopt +o default 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _cairn cairn
"""


def bash(commands: list[Command]) -> str:
    values, options = [], []
    for command in commands:
        names = " ".join(f"--{option.name}" for option in command.options())
        options.append(f'            {command.name}) words="{names}" ;;')
        for option in (option for option in command.options() if option.value):
            action = {
                "choice": f'words="{" ".join(command.choices(option))}"',
                "pid": "words=$(cd /proc && echo [0-9]*)",
                "file": "return",
                "folder": "compopt -o dirnames +o default 2>/dev/null; return",
                "other": "words=",
            }[value_kind(command, option)]
            patterns = " | ".join(f'"{command.name} {flag}"' for flag in option.spellings())
            values.append(f"        {patterns}) {action} ;;")
    names = " ".join(command.name for command in commands) + " help"
    return BASH.format(names=names, values="\n".join(values), options="\n".join(options))


ZSH = """\
#compdef cairn
local -a described=({commands})
if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
    _describe command described
    return
fi
local -i dashes=$words[(i)--]
if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi
shift words
((CURRENT--))
case $words[1] in
{cases}
esac
"""


def zsh_specifications(command: Command, option: Option) -> list[str]:
    action = {
        "choice": f"({' '.join(command.choices(option))})",
        "pid": "_pids",
        "file": "_files",
        "folder": "_files -/",
        "other": " ",
    }[value_kind(command, option)]
    summary = option.summary.replace("[", r"\[").replace("]", r"\]")
    value = f":{option.value.replace(':', ' ')}:{action}" if option.value else ""
    # These marks let the value follow in the same word, too: --rate=99, -r99.
    flags = [
        flag + ("=" if flag.startswith("--") else "+") if option.value else flag
        for flag in option.spellings()
    ]
    return [f"*{flag}[{summary}]{value}" for flag in flags]


def zsh(commands: list[Command]) -> str:
    cases = []
    for command in commands:
        words = [each for flag in command.options() for each in zsh_specifications(command, flag)]
        words.append("*:command:_command_names -e" if command.runs_command() else "*:file:_files")
        cases.append(f"{command.name}) _arguments {shlex.join(words)} ;;")
    described = shlex.join(f"{command.name}:{command.summary}" for command in commands)
    return ZSH.format(commands=described, cases="\n".join(cases))


FISH = """\
function __cairn_in --argument-names name
    set -l words (commandline -opc)
    test "$words[2]" = $name; and not contains -- -- $words
end
function __cairn_complete_command
    set -l words (commandline -opc) (commandline -ct)
    complete -C (string join -- ' ' $words[(math (contains -i -- -- $words) + 1)..-1])
end
complete -c cairn -n 'contains -- -- (commandline -opc)' -xa '(__cairn_complete_command)'
"""


def fish(commands: list[Command]) -> str:
    lines = []
    for command in commands:
        is_first = "test (count (commandline -opc)) = 1; or __cairn_in help"
        lines.append(["-n", is_first, "-xa", command.name, "-d", command.summary])
        for option in command.options():
            value = {
                "choice": ["-xa", " ".join(command.choices(option))],
                "pid": ["-xa", "(__fish_complete_pids)"],
                "file": ["-rF"],
                "folder": ["-xa", "(__fish_complete_directories)"],
                "other": ["-x"] if option.value else [],
            }[value_kind(command, option)]
            letter = ["-s", option.letter] if option.letter else []
            condition = ["-n", f"__cairn_in {command.name}"]
            lines.append([*condition, *letter, "-l", option.name, *value, "-d", option.summary])
    return FISH + "".join(f"complete -c cairn {shlex.join(words)}\n" for words in lines)
