"""cairn report."""

import os
import pty
import re
import subprocess
from collections import Counter

import pytest

import recording_format
from live_format import LiveFile, Native
from support import CAIRN, Recording, cairn, environment, run, started

HOSTILE_NAME = 'a;"\\x0a\\x1b[2J\\xff'


def functions_of(report):
    return {row["name"]: row for row in report["functions"]}


def on_terminal(*arguments, **variables):
    """What cairn writes to a terminal."""
    ours, theirs = pty.openpty()
    env = environment({"TERM": "xterm", "NO_COLOR": "", "LC_ALL": "C.UTF-8", **variables})
    with subprocess.Popen([CAIRN, *arguments], stdout=theirs, env=env) as process:
        os.close(theirs)
        output = b""
        try:
            while data := os.read(ours, 65536):
                output += data
        except OSError:  # the other side is closed
            pass
    os.close(ours)
    assert process.returncode == 0
    return output.decode()


def test_totals_agree_with_the_collapsed_stacks(two_processes):
    report, stacks = two_processes.report(), two_processes.stacks()
    assert report["engine"] == "signal"
    assert report["samples"] == stacks.total == sum(report["stacks"].values())
    assert report["samples"] == sum(row["self"] for row in report["functions"])
    assert report["samples"] == sum(thread["samples"] for thread in report["threads"])
    assert report["trust"]["ctx"] == report["samples"] - report["stacks"]["kernel_only"]
    assert 2 * report["trust"]["total"] == sum(report["trust"].values())

    functions = functions_of(report)
    for name in ("main", "recurse", "inlined_work", "thread_work", "child_work"):
        assert functions[name]["total"] == stacks.having(name).total > 0
        assert functions[name]["self"] == stacks.where(lambda frames: frames[-1] == name).total
    assert functions["recurse"]["file"].endswith("two_processes.c")


def test_the_table_shows_the_same_figures(two_processes):
    hottest = two_processes.report()["functions"][0]
    text = cairn("report", "--limit", "1", two_processes.path).stdout
    rows = re.findall(r"^ *[\d.]+% +(\d+) +[\d.]+% +(\d+)  (\S+)", text, re.MULTILINE)
    assert rows == [(str(hottest["self"]), str(hottest["total"]), hottest["name"])]


def test_the_tree_folds_recursion(two_processes):
    tree = two_processes.report("--tree", "--function", "inlined_work")["tree"]
    start = [row["name"] for row in tree].index("main")
    main, recurse, inlined = tree[start : start + 3]
    assert (recurse["name"], recurse["recursion"]) == ("recurse", 50)
    assert (inlined["name"], inlined["depth"]) == ("inlined_work", main["depth"] + 2)
    text = cairn("report", "--tree", two_processes.path).stdout
    assert "recurse (recursive, up to 50 deep)" in text


def test_the_inverted_tree_has_self_time_at_its_roots(two_processes):
    report = two_processes.report("--invert", "--min-percent", "0")
    roots, selves = Counter(), Counter()
    for row in report["tree"]:
        roots[row["name"]] += row["total"] if row["depth"] == 0 else 0
    for row in report["functions"]:
        selves[row["name"]] += row["self"]
    assert +roots == +selves


def test_filters(two_processes):
    whole = two_processes.report()
    threads = {thread["name"]: thread for thread in whole["threads"]}
    hostile, child = threads[HOSTILE_NAME], threads["child"]

    def samples(*options):
        return two_processes.report(*options)["samples"]

    assert samples("--thread", hostile["tid"]) == samples("--thread", "a;*") == hostile["samples"]
    assert samples("--process", child["pid"]) == child["samples"]
    assert samples("--process", child["pid"], "--process", hostile["pid"]) == whole["samples"]
    assert samples("--function", "recurse") == functions_of(whole)["recurse"]["total"]

    middle = f"{whole['duration_ns'] // 2000}us"
    assert 0 < samples("--to", middle) == whole["samples"] - samples("--from", middle)
    assert "child_work" not in functions_of(two_processes.report("--to", "50ms"))


def test_a_filter_that_passes_nothing_says_so(two_processes):
    result = cairn("report", "--tree", "--process", "nobody", two_processes.path)
    assert "no sample passes" in result.stderr
    assert "0 samples" in result.stdout


def test_an_empty_recording_says_what_would_fill_it(work):
    path = recording_format.Recording().save(work / "empty.cairn")
    for command in [["report"], ["export", "--format", "collapsed"]]:
        assert "needs --mode wall" in cairn(*command, path).stderr


def test_a_time_past_the_end_gets_the_length(two_processes):
    said = cairn("report", "--from", "100", two_processes.path).stderr
    assert re.search(r"no sample passes the filters; the recording is [\d.]+ s long\n", said)


def test_trust_names_what_is_to_blame(work):
    path = recording_format.mixed_quality(work / "mixed.cairn")
    text = cairn("report", "--trust", path).stdout
    assert "TOTAL 200 CTX 100 CFI 70 FP 20 SCAN 10 NONE 0 mean depth 2.00" in text
    for pattern in [
        r"complete +90 +90.0%\n +truncated +7 +7.0%\n +broken +3 +3.0%",
        r"lost samples +5 +4.8%",
        r"truncated in made-up\n.* 7  descend\n.*\n.*--max-depth",
        r"broken in made-up\n.* 3  stuck\n.*\n.*-fasynchronous-unwind-tables",
        r"guessed \(FP\) in made-up\n.* 20  by_hand",
        r"guessed \(SCAN\) in made-up\n.* 10  by_hand",
        r"Process 11 could not be followed",
    ]:
        assert re.search(pattern, text), pattern

    report = Recording(path).report("--tree")
    roots = {row["name"]: row["total"] for row in report["tree"] if row["depth"] == 0}
    assert roots == {"main": 90, "(truncated)": 7, "(broken)": 3}
    assert [fault["cause"] for fault in report["faults"]] == "depth_limit no_caller fp scan".split()


def test_start_up_code_needs_no_mending(work):
    recording = recording_format.Recording()
    recording.sample(["main", "sort"], 1000)
    for name in ("_init", "puts@plt", "by_hand"):
        recording.sample(["main", name], caller_trust=recording_format.FP)
    path = recording.save(work / "glue.cairn")
    faults = Recording(path).report()["faults"]
    assert {row["name"] for row in faults if "no mending" in row["remedy"]} == {"_init", "puts@plt"}
    text = cairn("report", "--trust", path).stdout
    assert "no mending" in text and "-fasynchronous-unwind-tables" in text
    assert "Stacks: 100.0% complete\n" in cairn("report", path).stdout


def test_generated_code_is_mended_in_its_compiler(work):
    file = LiveFile()
    file.sample(1, [Native(None, 0x1000, recording_format.CTX)], end=recording_format.UNREADABLE)
    (fault,) = Recording(file.save(work / "jit.cairn")).report()["faults"]
    assert fault["cause"] == "unreadable" and "JIT compiler keep frame pointers" in fault["remedy"]


@pytest.mark.parametrize("view", ["--tree", "--invert"])
def test_the_deepest_stack_is_readable(work, view):
    recording = recording_format.Recording()
    recording.sample(["main", *["even", "odd"] * 32767, "leaf"])
    text = cairn("report", view, recording.save(work / "deep.cairn")).stdout
    lines = text.splitlines()
    assert len(lines) < 50 and max(map(len, lines)) < 100
    assert "main" in text and "leaf" in text and re.search(r"\(655\d\d more calls\)", text)


@pytest.mark.parametrize("view", ["--limit=0", "--tree", "--invert", "--trust"])
def test_output_suits_the_terminal(work, view):
    recording = recording_format.Recording()
    names = [f"level{depth}" for depth in range(40)]
    for depth in range(1, 40):
        recording.sample([*names[:depth], "\033]0;title\a" + "日本" * 40], caller_trust=3)
    path = recording.save(work / "names.cairn")

    assert "\033" not in cairn("report", view, path).stdout
    colored = on_terminal("report", view, path)
    assert "\033[1m" in colored and "\033]" not in colored
    plain = on_terminal("report", view, path, NO_COLOR="1", COLUMNS="60")
    assert "\033" not in plain and "\\x1b" in plain
    assert max(len(re.sub("[日本]", "  ", line)) for line in plain.splitlines()) <= 60


@pytest.mark.parametrize("view", ["--limit=5", "--tree", "--trust"])
def test_a_long_name_keeps_both_ends(work, view):
    recording = recording_format.Recording()
    recording.sample(["main", "outer::" + "inner::" * 30 + "own_name"], caller_trust=3)
    text = on_terminal("report", view, recording.save(work / "x.cairn"), NO_COLOR="1", COLUMNS="70")
    assert re.search(r"outer::\S*…\S*::own_name", text)


def test_a_narrow_table_gives_up_counts_before_names(work):
    recording = recording_format.Recording()
    recording.sample(["main", "parse_the_request_header"])
    text = on_terminal("report", recording.save(work / "x.cairn"), NO_COLOR="1", COLUMNS="40")
    assert "100.0%  100.0%  parse_the_request_header" in text


def test_the_default_file_and_standard_input(two_processes, work):
    assert "cairn record" in cairn("report", cwd=work, status=1).stderr
    data = two_processes.path.read_bytes()
    (work / "profile.cairn").write_bytes(data)
    expected = cairn("report", two_processes.path, text=False).stdout
    assert cairn("report", cwd=work, text=False).stdout == expected
    assert cairn("report", "-", input=data, text=False).stdout == expected


def test_a_full_disk_is_a_failure(two_processes):
    result = run(["sh", "-c", '"$0" report "$1" >/dev/full', CAIRN, two_processes.path], status=1)
    assert "No space left" in result.stderr


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("frobnicate", "no command 'frobnicate'"),
        ("sleep 1", "cairn record -- sleep"),
        ("report --\033[2J", "no option --\\x1b[2J"),
        ("report --json -xh", "no option -x"),
        ("report -i x.cairn", "use cairn report FILE"),
        ("report --t", "several options"),
        ("report --tree=1", "--tree takes no value"),
        ("report --limit", "--limit needs a value"),
        ("report --limit -1", "whole number"),
        ("report --limit 99999999999999999999", "whole number"),
        ("report --min-percent 101", "percentage"),
        ("report --from nan", "takes a time"),
        ("report --from 1d", "takes a time"),
        ("report --from 2 --to 1", "later than"),
        ("report --from 25:00", "by the clock"),
        ("report --to 2026-02-30", "by the clock"),
        ("report --from 2026-01-02 --to 2026-01-01", "later than"),
        ("export", "--format html|firefox|collapsed"),
        ("export --format svg", "no format 'svg'"),
        ("export -o out.txt", "does not give a format"),
    ],
)
def test_wrong_usage_gets_one_line(arguments, cause):
    result = cairn(*arguments.split(" "), status=2)
    assert result.stdout == ""
    assert re.fullmatch(r"cairn: .*--help`\n", result.stderr) and cause in result.stderr


def test_every_command_has_help():
    assert re.fullmatch(r"cairn \d+\.\d+\.\d+\n", cairn("--version").stdout)
    commands = re.findall(r"^  (\w+)  ", cairn("--help").stdout, re.MULTILINE)
    assert {"record", "report", "export"} <= set(commands)
    for command in commands:
        text = cairn(command, "--help").stdout
        assert "Examples:" in text and text == cairn("help", command).stdout


@pytest.mark.parametrize("command", ["record", "report", "export", "diff", "agent", "top"])
def test_help_fits_the_terminal(command):
    shown = on_terminal(command, "--help", COLUMNS="80")
    assert shown.split() == cairn(command, "--help").stdout.split()
    commands = r" *(usage: |sudo )?cairn "
    assert all(len(line) <= 80 or re.match(commands, line) for line in shown.splitlines())


def test_a_long_step_shows_its_time_on_a_terminal(two_processes, work):
    """The recording arrives through a pipe, and only once the status has been seen."""
    os.mkfifo(work / "slow")
    line = f"stty cols 100; {CAIRN} report {work}/slow"
    with started(["script", "-qc", line, os.devnull], env={"TERM": "xterm"}) as terminal:
        with open(work / "slow", "wb") as pipe:
            shown = ""
            while "[cairn: reading, 1 s]" not in shown:
                character = terminal.stdout.read(1)
                assert character, shown
                shown += character
            pipe.write(two_processes.path.read_bytes())
        assert "child_work" in terminal.stdout.read()
