"""cairn dump, on threads in every state."""

import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from support import AS_USER, cairn, run, started, unprivileged_cairn, wait_until


def states_of(pid):
    texts = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
    return "".join(sorted(text.rpartition(") ")[2][0] for text in texts))


def switches_of(pid, tid):
    return re.findall(r"ctxt_switches:.*", Path(f"/proc/{pid}/task/{tid}/status").read_text())


def dump(work, pid):
    result = run([*unprivileged_cairn(work), "dump", "-p", pid, "--json"])
    return {thread["name"]: thread for thread in json.loads(result.stdout)["threads"]}


def names(thread):
    return [frame["name"] for frame in thread["frames"]]


@contextlib.contextmanager
def stuck(program, *flags):
    with started([*AS_USER, program("stuck.c", "-g", *flags)]) as target:
        assert target.stdout.readline() == "ready\n"
        wait_until(lambda: states_of(target.pid) == "DRSS")
        yield target
        assert target.communicate() == ("", "") and target.returncode == 0


def test_every_thread_is_shown_and_none_is_disturbed(work, program):
    with stuck(program) as target:
        threads = dump(work, target.pid)
        before = switches_of(target.pid, threads["polling"]["tid"])
        text = cairn("dump", "-p", target.pid).stdout
        assert switches_of(target.pid, threads["polling"]["tid"]) == before

    assert {name: thread["state"] for name, thread in threads.items()} == {
        "stuck": "sleeping",
        "computing": "running",
        "polling": "sleeping",
        "vforking": "uninterruptible",
    }
    for name, thread in threads.items():
        frame = thread["frames"][names(thread).index("main" if name == "stuck" else name)]
        assert frame["file"].endswith("stuck.c") and frame["line"] > 0
        assert thread["status"] == "complete" and thread["frames"][0]["trust"] == "ctx"
    assert f"(polling) of process {target.pid}: sleeping\n" in text
    assert re.search(r"#\d+ +polling +\S*stuck\.c:\d+ +stuck\+0x\w+ +\[cfi\]\n", text)
    assert ("  [kernel]\n" in text) == can_read_kernel_stacks()


def can_read_kernel_stacks():
    return run(["cat", "/proc/self/stack"], status=None).returncode == 0


def test_a_sleeper_whose_callers_need_registers_is_exact(work, program):
    with stuck(program, "-fno-omit-frame-pointer") as target:
        thread = dump(work, target.pid)["stuck"]
    assert "main" in names(thread)
    assert {frame["trust"] for frame in thread["frames"]} == {"ctx", "cfi"}


def test_a_stopped_process_stays_stopped(work, program):
    with started([*AS_USER, program("endless.c")]) as target:
        wait_until(lambda: "work" in cairn("dump", "-p", target.pid, status=None).stdout.split())
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        thread = dump(work, target.pid)["endless"]
        assert thread["state"] == "stopped" and "main" in names(thread)
        wait_until(lambda: states_of(target.pid) == "T")
        target.send_signal(signal.SIGCONT)
        assert target.communicate() == ("", "") and target.returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        ["/usr/bin/python3", "-c", "def waiter():\n input('ready\\n')\nwaiter()"],
        ["/usr/bin/ruby", "-e", "def waiter\n puts 'ready'; $stdout.flush; gets\nend\nwaiter"],
    ],
    ids=["python", "ruby"],
)
def test_script_frames_are_among_the_native_ones(work, command):
    with started([*AS_USER, *command]) as target:
        assert target.stdout.readline() == "ready\n"
        frames = next(iter(dump(work, target.pid).values()))["frames"]
    (waiter,) = [frame for frame in frames if frame["name"].endswith("waiter")]
    assert (waiter["kind"], waiter["line"]) == ("script", 2)
    assert frames[0]["kind"] == frames[-1]["kind"] == "native"


def test_bad_input_names_its_cause():
    assert "-p PID" in cairn("dump", status=2).stderr
    assert "does not exist" in cairn("dump", "-p", 2**22 + 1, status=1).stderr
    script = "import ctypes; ctypes.CDLL(None).ptrace(0, 0, 0, 0); input('ready\\n')"
    with started(["/usr/bin/python3", "-c", script]) as target:
        assert target.stdout.readline() == "ready\n"
        message = cairn("dump", "-p", target.pid, status=1).stderr
    assert f"already traced by process {os.getpid()}" in message
