"""cairn top, in a real terminal."""

import contextlib
import re
import shlex

import pytest

from support import CAIRN, PROGRAMS, cairn, run, started, unprivileged_cairn, wait_until


class Terminal:
    def __init__(self, work):
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", work / "tmux"]

    def tmux(self, *words):
        return run([*self.command, *words], env={"LANG": "C.UTF-8"}).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def showing(self, *patterns):
        """Waits for a screen with all of these, and returns its lines."""
        screens = [""]

        def is_shown():
            screens[0] = self.tmux("capture-pane", "-p")
            if not all(re.search(pattern, screens[0], re.M) for pattern in patterns):
                return False
            return screens[0] == self.tmux("capture-pane", "-p")  # It was not half drawn.

        try:
            wait_until(is_shown)
        except AssertionError:
            pytest.fail(f"{patterns} never appeared on:\n{screens[0]}")
        return screens[0].rstrip().split("\n")


@contextlib.contextmanager
def terminal_with(work, command):
    terminal = Terminal(work)
    line = f'trap : INT; {shlex.join(map(str, command))}; echo "status $?"; stty -a; sleep 100'
    terminal.tmux("new-session", "-d", "-x", "110", "-y", "40", "sh", "-c", line)
    try:
        yield terminal
    finally:
        (work / "stop").touch()
        terminal.tmux("kill-server")


@pytest.fixture
def script(work):
    return [
        "/usr/bin/python3",
        "-c",
        (PROGRAMS / "python/two_threads.py").read_text(),
        work / "stop",
    ]


def column(lines, index):
    return [line.split()[index] for line in lines[4:]]


def test_the_keys_sort_and_choose_the_view_and_the_thread(work, script):
    with terminal_with(work, [*unprivileged_cairn(work), "top", "--", *script]) as terminal:
        lines = terminal.showing("view: script", " count ", r" \d\d+ +zlib.compress")
        assert "signal engine" in lines[0] and not any("said at" in line for line in lines[1:])
        terminal.press("Space")
        selves = [int(text) for text in column(terminal.showing("Paused"), 1)]
        assert selves == sorted(selves, reverse=True)

        terminal.press("s")
        totals = [int(text) for text in column(terminal.showing("sort: total"), 3)]
        assert totals == sorted(totals, reverse=True) and len(set(totals)) > 1
        terminal.press("s")
        names = column(terminal.showing("sort: name"), 4)
        assert names == sorted(names) and "deflate" not in names
        terminal.press("s", "s", "v")
        terminal.showing("view: all", r" deflate +libz")

        terminal.press("v", "t")
        terminal.showing(r"CPU% +Samples", r"^>.*\n .*python")
        alone = []
        for keys in (["Enter"], ["t", "Down", "Enter"]):
            terminal.press(*keys)
            earlier = re.escape(alone[0][0]) if alone else "none"
            alone.append(terminal.showing(f"^(?!{earlier}$).*, thread ", "Esc all"))
        held = [{"count", "pack"} & set(column(lines, 4)) for lines in alone]
        assert sorted(map(list, held)) == [["count"], ["pack"]]

        terminal.tmux("resize-window", "-x", "50", "-y", "8")
        terminal.showing("^cairn top.*…$", "Function")
        terminal.tmux("resize-window", "-x", "110", "-y", "60")
        terminal.press("q")
        terminal.showing("^said at the start", "the command runs on")
        (work / "stop").touch()
        terminal.showing("said at the end", "status 3", " icanon .* echo ")


def test_an_attached_process_runs_on_after_ctrl_c(work, script):
    with started(script) as target:
        target.stdout.readline()
        with terminal_with(work, [CAIRN, "top", "-p", target.pid]) as terminal:
            terminal.showing(f"process {target.pid}", " count ")
            terminal.press("C-c")
            terminal.showing("status 0", " icanon .* echo ")
            assert target.poll() is None
        assert target.wait() == 3


def test_it_ends_with_its_target(work, program):
    with terminal_with(work, [CAIRN, "top", "--", program("two_processes.c")]) as terminal:
        terminal.showing("recurse", "status 0")


def test_it_says_what_it_needs(work):
    assert "needs a terminal" in cairn("top", "--", "true", status=1).stderr
    with terminal_with(work, ["env", "TERM=dumb", CAIRN, "top", "--", "true"]) as terminal:
        terminal.showing("type 'dumb'", "status 1")
