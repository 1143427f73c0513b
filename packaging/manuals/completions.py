"""Completions for bash, zsh and fish."""

import shlex

from help_text import Command, Option


def value_kind(command: Command, option: Option) -> str:
    kinds = {"FILE": "file", "OUT": "file", "PATH": "folder", "DIR": "folder"}
    if command.choices(option):
        return "choice"
    return "pid" if option.value.startswith("PID") else kinds.get(option.value, "other")


def awaits_value(command: Command) -> str:
    """A regular expression for the words whose value is the next word: --rate, -r, -vr."""
    names = "|".join(option.name for option in command.options() if option.value)
    letters = "".join(option.letter for option in command.options() if option.value)
    others = "".join(option.letter for option in command.options() if not option.value)
    return f"^(--({names})|-[{others}]*[{letters}])$"


BASH = """\
_cairn() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} words= i
    local awaits_value=
    [[ $word != = ]] || word=
    [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD-2]}}
    case ${{COMP_WORDS[1]}} in
{runners}
    esac
    if [[ $awaits_value ]]; then
        # The command is the first word that is no option or value. Bash splits a value at = : @.
        for ((i = 2; i <= COMP_CWORD; i++)); do
            if [[ ${{COMP_WORDS[i]}} == -- ]] && ((i < COMP_CWORD)); then
                ((++i))
                break
            elif [[ ${{COMP_WORDS[i]}} =~ ^[=:@]+$ ]]; then
                ((++i))
            elif [[ ${{COMP_WORDS[i]}} =~ $awaits_value ]]; then
                [[ ${{COMP_WORDS[i+1]-}} == = ]] || ((++i))
            elif [[ ${{COMP_WORDS[i]}} != -* ]]; then
                break
            fi
        done
        if ((i <= COMP_CWORD)); then
            if declare -F _command_offset >/dev/null; then
                _command_offset "$i"
            elif ((i == COMP_CWORD)); then
                mapfile -t COMPREPLY < <(compgen -c -- "$word")
            fi
            return
        fi
    fi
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
    runners = "\n".join(
        f"    {command.name}) awaits_value={shlex.quote(awaits_value(command))} ;;"
        for command in commands
        if command.runs_command()
    )
    return BASH.format(
        names=names, runners=runners, values="\n".join(values), options="\n".join(options)
    )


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
        if command.runs_command():
            words += ["(-)1:command:_command_names -e", "*::argument:_normal"]
        else:
            words.append("*:file:_files")
        cases.append(f"{command.name}) _arguments {shlex.join(words)} ;;")
    described = shlex.join(f"{command.name}:{command.summary}" for command in commands)
    return ZSH.format(commands=described, cases="\n".join(cases))


FISH = """\
function __cairn_command_start --description 'Print the index of the command to profile'
    set -l words (commandline -opc)
    set -l awaits_value
    switch "$words[2]"
{runners}
        case '*'
            return 1
    end
    set -l i 3
    while test $i -le (count $words)
        if test "$words[$i]" = --
            math $i + 1
            return 0
        else if string match -qr -- $awaits_value $words[$i]
            set i (math $i + 2)
        else if string match -q -- '-*' $words[$i]
            set i (math $i + 1)
        else
            echo $i
            return 0
        end
    end
    test $i -eq (math (count $words) + 1); and not string match -q -- '-*' (commandline -ct)
    and echo $i
end
function __cairn_in --argument-names name
    set -l words (commandline -opc)
    test "$words[2]" = $name; and not contains -- -- $words
    and not __cairn_command_start >/dev/null
end
function __cairn_complete_command
    set -l words (string escape -- (commandline -opc)) (commandline -ct)
    set -l start (__cairn_command_start)
    complete -C "$words[$start..-1]"
end
complete -c cairn -n '__cairn_command_start >/dev/null' -xa '(__cairn_complete_command)'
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
    runners = "\n".join(
        f"        case {command.name}\n"
        f"            set awaits_value {shlex.quote(awaits_value(command))}"
        for command in commands
        if command.runs_command()
    )
    rules = "".join(f"complete -c cairn {shlex.join(words)}\n" for words in lines)
    return FISH.format(runners=runners) + rules
