"""Starts targets like those of attached.c, and records them from outside."""

import contextlib
import signal
import subprocess

import pytest

from support import CAIRN, Recording, require_engine, started, wait_until

ATTACHING_ENGINES = ["bpf", "ptrace"]

for_each_engine = pytest.mark.parametrize("engine", ATTACHING_ENGINES)


def await_ready(target):
    """Returns the id that the target has in its own namespace."""
    line = target.stdout.readline()
    assert line.startswith("ready"), line + target.stderr.read()
    return int(line.split()[1])


def go_on(target):
    target.stdin.write("\n")
    target.stdin.flush()


@contextlib.contextmanager
def waiting(command, **options):
    with started(command, **options) as target:
        target.own_pid = await_ready(target)
        yield target


def only_child(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        (child,) = children.read().split()
    return int(child)


def inside(pid):
    """The start of a command that runs in the PID and mount namespaces of a process."""
    return ["nsenter", f"--target={pid}", "--pid", "--mount"]


@contextlib.contextmanager
def attached(work, engine, *options, program=(CAIRN,)):
    """Gives the recording, which is complete after the block. The recorder must end by itself."""
    require_engine(engine)
    recording = Recording(work / "test.cairn")
    command = [*program, "record", "--engine", engine, "-o", recording.path, *map(str, options)]
    with started(command) as recorder:
        line = recorder.stderr.readline()
        assert "attached to" in line, line
        recording.recorder = recorder
        yield recording
        errors = recorder.stderr.read()
        assert recorder.wait() == 0, errors
        recording.result = subprocess.CompletedProcess(command, 0, "", errors)


def stop_when_sampled(recording, load=lambda: None, samples=300):
    """Repeats `load` until there are so many samples, which takes as long as the machine needs."""

    def has_enough():
        load()
        return recording.samples_so_far() >= samples

    wait_until(has_enough)
    recording.recorder.send_signal(signal.SIGINT)


def record_to_its_end(work, engine, target, pid=None, **options):
    with attached(work, engine, "-p", pid or target.pid, **options) as recording:
        go_on(target)
        assert target.wait() == 0, target.stderr.read()
    return recording
