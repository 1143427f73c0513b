"""Recordings that are interrupted, timed, killed or held up, and the terminal meanwhile."""

import contextlib
import fcntl
import os
import select
import signal
import termios
from pathlib import Path

import pytest

from support import (
    ALL_ENGINES,
    TIME_LIMIT_S,
    Recording,
    cairn,
    record_command,
    started,
    wait_until,
)


def start_recording(work, engine, command, options=(), **start_options):
    line = [*record_command(work, engine), *options, "--", *command]
    return started(line, cwd=work, **start_options)


def wait_for_samples(work):
    wait_until(lambda: " work " in cairn("report", cwd=work, status=None).stdout)


def assert_saved(work):
    assert cairn("report", cwd=work).stderr == ""
    Recording(work / "profile.cairn").stacks().assert_whole("main", "work", least=1)


def read_until(stream, words):
    assert any(words in line for line in stream)


class Terminal:
    """A pseudo-terminal, from the side of the person at it."""

    def __init__(self, fd):
        self.fd = fd
        self.screen = b""

    def wait_for(self, text):
        while text not in self.screen:
            assert select.select([self.fd], [], [], TIME_LIMIT_S)[0], self.screen
            self.screen += os.read(self.fd, 4096)

    def press(self, keys):
        os.write(self.fd, keys)


@contextlib.contextmanager
def recording_on_terminal(work, engine, command):
    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    ours, theirs = os.openpty()
    options = {name: theirs for name in ("stdin", "stdout", "stderr")}
    options.update(env={"TERM": "xterm"}, preexec_fn=take_terminal)
    try:
        with start_recording(work, engine, command, **options) as recorder:
            yield recorder, Terminal(ours)
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.fixture
def endless(program):
    return program("endless.c")


def test_ctrl_c_stops_and_saves(work, engine, endless):
    with recording_on_terminal(work, engine, [endless]) as (recorder, terminal):
        terminal.wait_for(f"[cairn {engine}: ".encode())
        terminal.press(b"\x03")
        terminal.wait_for(b"cairn report --tree")
        assert recorder.wait() == 128 + signal.SIGINT
    assert_saved(work)
    assert b"\x1b[K" in terminal.screen.rpartition(b"samples]")[2]


def test_a_command_that_survives_ctrl_c_is_awaited(work, engine, endless):
    command = ["sh", "-c", f"trap '' INT; {endless}; exit 5"]
    with recording_on_terminal(work, engine, command) as (recorder, terminal):
        terminal.wait_for(b"samples]")
        terminal.press(b"\x03")
        terminal.wait_for(b"waiting for the command")
        assert_saved(work)
        terminal.press(b"\x04")
        assert recorder.wait() == 5


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_cairn_saves_and_reaches_the_command(work, engine, endless, number):
    with start_recording(work, engine, [endless]) as recorder:
        wait_for_samples(work)
        recorder.send_signal(number)
        assert recorder.wait() == 128 + number
    assert_saved(work)


def test_the_command_outlasts_the_duration(work, engine, endless):
    command = ["sh", "-c", f"{endless} && {endless} && echo unharmed"]
    with start_recording(work, engine, command, ["-d", "0.4"]) as recorder:
        read_until(recorder.stderr, "saved profile.cairn")
        assert_saved(work)
        assert recorder.communicate()[0] == "unharmed\n" and recorder.returncode == 0
    recording = Recording(work / "profile.cairn")
    assert recording.report()["duration_ns"] >= 0.4e9


def test_the_command_outlives_a_killed_recorder(work, engine, program, endless):
    script = f"{endless} && {program('families.c')} shell system >/dev/null && echo unharmed"
    with start_recording(work, engine, ["sh", "-c", script]) as recorder:
        wait_for_samples(work)
        recorder.kill()
        assert recorder.communicate() == ("unharmed\n", "")
    Recording(work / "profile.cairn").stacks().assert_whole("main", "work", least=1)


def stolen_seconds():
    """What a hypervisor has taken. A timer counts it, and the program's own clock does not."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("engine", ALL_ENGINES, indirect=True)
def test_a_paused_recorder_counts_what_it_loses(work, engine, program):
    stolen_before = stolen_seconds()
    with start_recording(work, engine, [program("time_shares.c"), "on_request"]) as recorder:
        read_until(recorder.stdout, "ready")
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin)
        read_until(recorder.stdout, "done")
        recorder.send_signal(signal.SIGCONT)
        seconds, summary = recorder.communicate("\n")
    report = Recording(work / "profile.cairn").report()
    used = float(seconds.split()[-1])
    expected = pytest.approx(used, abs=0.05 * used + stolen_seconds() - stolen_before)
    assert (report["samples"] + report["lost"]) / 1000 == expected
    assert bool(report["lost"]) == ("Lost: " in summary)
    assert report["lost"] + report["stacks"]["truncated"] > 0
