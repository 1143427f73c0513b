"""`cairn record` on processes that are running already."""

import contextlib
import ctypes
import os
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from attaching import (
    attached,
    await_ready,
    for_each_engine,
    go_on,
    inside,
    only_child,
    record_to_its_end,
    stop_when_sampled,
    waiting,
)
from libcairn import linked
from support import (
    AS_USER,
    CAIRN,
    IN_PID_NAMESPACE,
    cairn,
    compile_program,
    require_engine,
    require_namespaces,
    require_root,
    run,
    started,
    unprivileged_cairn,
    wait_until,
)

PTRACE_SEIZE = 0x4206
FAMILY = [
    ("old_thread", "old_thread_leaf"),
    ("new_thread", "new_thread_leaf"),
    ("main", "family", "old_child_leaf"),
    ("main", "family", "new_child_leaf"),
    ("main", "executed", "executed_leaf"),
]


@pytest.fixture
def subject(program):
    return program("attached.c", "-g")


def assert_family(recording):
    stacks = recording.stacks("--threads")
    for chain in FAMILY:
        stacks.assert_whole(*chain)
    assert all("veteran" in "".join(s[:3]) for s in stacks.having("old_thread_leaf").counts)


@for_each_engine
def test_old_and_new_threads_and_children_are_followed(work, engine, subject):
    with waiting([subject, "family", "0"]) as target, waiting([subject, "simple"]) as bystander:
        with attached(work, engine, "--pid", target.pid) as recording:
            go_on(bystander)
            assert bystander.wait() == 0
            go_on(target)
            assert target.wait() == 0
    assert_family(recording)
    assert recording.stacks().having("simple").total == 0


def test_many_threads_cost_no_descriptors(work, subject):
    """The side band is then that of whole processors, so this stays in a namespace of its own."""
    require_namespaces()
    script = f"{subject} family 2000; read _"
    with waiting([*IN_PID_NAMESPACE, "sh", "-c", script]) as target:
        enter = inside(only_child(target.pid))
        with attached(work, "bpf", "-p", target.own_pid, program=[*enter, CAIRN]) as recording:
            descriptors = os.listdir(f"/proc/{only_child(recording.recorder.pid)}/fd")
            go_on(target)
    assert len(descriptors) < 50 + 4 * os.cpu_count()
    assert_family(recording)


@for_each_engine
def test_recording_lasts_until_all_named_processes_have_ended(work, engine, subject):
    with contextlib.ExitStack() as stack:
        first, second, third = (stack.enter_context(waiting([subject, "simple"])) for _ in "123")
        with attached(
            work, engine, "-p", f"{first.pid},{second.pid}", "-p", third.pid
        ) as recording:
            for target in (third, first, second):
                go_on(target)
                os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)  # It stays a zombie.
    stacks = recording.stacks("--threads").having("main", "simple", "leaf")
    assert len({frames[0] for frames in stacks.counts}) == 3


@for_each_engine
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "duration"])
def test_the_target_outlives_the_recording(work, engine, subject, ending):
    with waiting([subject, "simple"]) as target:
        limit = ["-d", "0.1"] if ending == "duration" else []
        with attached(work, engine, "-p", target.pid, *limit) as recording:
            if not limit:
                recording.recorder.send_signal(ending)
        go_on(target)
        assert target.wait() == 0
    assert recording.report()["engine"] == engine


@for_each_engine
def test_a_process_whose_main_thread_has_ended(work, engine, subject):
    with waiting([subject, "without_main_thread"]) as target:
        record_to_its_end(work, engine, target).stacks().assert_whole("survivor", "simple", "leaf")


@for_each_engine
def test_a_target_that_keeps_executing(work, engine, subject):
    with started([subject, "executing"]) as target:
        with attached(
            work,
            engine,
            "-p",
            target.pid,
        ) as recording:
            stop_when_sampled(recording)
        target.stdin.close()
        assert target.wait() == 0
    recording.stacks().complete().assert_chain("main", "executing", "leaf", right=1)


@for_each_engine
@pytest.mark.parametrize("delay_s", [0.01, 0.1])
def test_a_target_that_ends_while_cairn_attaches(work, engine, subject, delay_s):
    require_engine(engine)
    with waiting([subject, "simple"]) as target:
        threading.Timer(delay_s, target.kill).start()
        path = work / "test.cairn"
        result = cairn("record", "--engine", engine, "-o", path, "-p", target.pid, status=None)
    if result.returncode:
        assert result.returncode == 125 and "is a zombie" in result.stderr
    else:
        cairn("report", path)


@pytest.mark.parametrize(
    "engine,linkage", [("bpf", "shared"), ("bpf", "static"), ("ptrace", "fully_static")]
)
def test_labels_that_were_pushed_before(work, engine, program, linkage):
    stripped = work / "stripped"
    run(["strip", "-o", stripped, linked(program, "attached.c", linkage, "-DWITH_LABELS")])
    with waiting([stripped, "simple"]) as target:
        assert record_to_its_end(work, engine, target).stacks().share("pushed before") > 0.8


SCRIPTS = {
    "/usr/bin/python3": """
import os, time
class Job:
    def run(self):
        end = time.thread_time() + 0.2
        while time.thread_time() < end:
            sum(range(1000))
print("ready", os.getpid(), flush=True)
input()
Job().run()
""",
    "/usr/bin/ruby": """
class Job
  def run
    last = Process.times.utime + 0.2
    1000.times { |n| n * n } while Process.times.utime < last
  end
end
$stdout.puts "ready #{$$}"
$stdout.flush
$stdin.gets
Job.new.run
""",
}


@for_each_engine
@pytest.mark.parametrize("interpreter,name", zip(SCRIPTS, ["Job.run", "Job#run"]))
def test_script_frames(work, engine, interpreter, name):
    (work / "script").write_text(SCRIPTS[interpreter])
    with waiting([interpreter, work / "script"]) as target:
        assert record_to_its_end(work, engine, target).stacks().share(name) > 0.8


def test_runtimes_in_over_a_thousand_processes(work):
    """Before Linux 6.1 there is room for 1,024, and a note says so."""
    forks = """
gate, opener = os.pipe()
for _ in range(1050):
    if not os.fork():
        os.close(opener)
        os._exit(len(os.read(gate, 1)))
if os.fork():
    os._exit(os.wait()[1])
Job().run()
"""
    (work / "script").write_text(SCRIPTS["/usr/bin/python3"].replace("Job().run()", forks))
    with waiting(["/usr/bin/python3", "-S", work / "script"]) as target:
        recording = record_to_its_end(work, "bpf", target)
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 1):
        assert "too many were alive" in recording.notes()
    else:
        assert recording.stacks().having("Job.run").total >= 100


@pytest.mark.parametrize("idle_threads", ["0", "300"])
def test_all_sees_its_own_namespace_and_no_other(work, subject, idle_threads):
    require_namespaces()
    with (
        waiting([*IN_PID_NAMESPACE, subject, "phases", idle_threads]) as first,
        waiting([*IN_PID_NAMESPACE, subject, "family", "0"]) as neighbour,
        waiting([subject, "family", "0"]) as outsider,
    ):
        enter = inside(only_child(first.pid))
        with attached(work, "bpf", "--all", program=[*enter, CAIRN]) as recording:
            for target in (first, neighbour, outsider):
                go_on(target)
            run([*enter, subject, "executed"])
            run([*enter, *IN_PID_NAMESPACE, subject, "simple"], input="\n")
            await_ready(first)
            assert neighbour.wait() == outsider.wait() == 0
            os.kill(only_child(recording.recorder.pid), signal.SIGINT)
    stacks = recording.stacks()
    for chain in [("phases", "leaf"), ("simple", "leaf"), ("executed", "executed_leaf")]:
        assert stacks.having("main", *chain).total >= 20
    assert not {"family", "old_thread", "new_thread"} & {n for s in stacks.counts for n in s}


def move(pid, cgroup):
    (cgroup / "cgroup.procs").write_text(str(pid))


def test_a_cgroup_with_processes_that_come_and_go(work, cgroup, subject):
    with waiting([subject, "simple"]) as resident, waiting([subject, "phases", "0"]) as visitor:
        move(resident.pid, cgroup / "inside")
        with attached(work, "bpf", "--cgroup", cgroup / "inside") as recording:
            for place in ("beside", "inside/below", "beside"):
                move(visitor.pid, cgroup / place)
                go_on(visitor)
                await_ready(visitor)
            script = f"echo $$ >{cgroup}/inside/cgroup.procs; exec {subject} family 0"
            run(["sh", "-c", script], input="\n")
            go_on(resident)
    stacks = recording.stacks()
    stacks.assert_whole("main", "simple", "leaf")
    stacks.assert_whole("main", "phases", "second_leaf")
    assert stacks.having("phases", "leaf").total == stacks.having("third_leaf").total == 0
    assert_family(recording)


@for_each_engine
def test_a_cgroup_is_recorded_until_it_is_empty(work, engine, cgroup, subject):
    with waiting([subject, "simple"]) as target:
        move(target.pid, cgroup / "inside/below")
        with attached(work, engine, "--cgroup", cgroup / "inside") as recording:
            go_on(target)
    recording.stacks().assert_whole("main", "simple", "leaf")


def refusal(work, *options, program=(CAIRN,), status=125):
    message = run([*program, "record", *options], status=status, cwd=work).stderr
    assert not (work / "profile.cairn").exists()
    return message


@pytest.mark.parametrize(
    "options,status,words",
    [
        (["-p", "4194304"], 125, "process 4194304 does not exist"),
        (["-p", "0"], 2, "--pid"),
        (["-p", "12,nginx"], 2, "nginx"),
        (["-p", ""], 2, "needs the id of a process"),
        (["-p", "4194304", "--cgroup", "x"], 2, "only one of"),
        (["-p", "4194304", "sleep", "1"], 2, "use -d"),
        (["--cgroup", "missing"], 125, "No such file"),
        (["--cgroup", "."], 125, "is not a cgroup"),
    ],
)
def test_wrong_options(work, options, status, words):
    assert words in refusal(work, *options, status=status)


def test_a_zombie_a_thread_and_the_signal_engine_are_refused(work, subject):
    with waiting([subject, "family", "0"]) as target:
        thread = max(set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)})
        assert f"is a thread, not a process: use -p {target.pid}" in refusal(work, "-p", thread)
        assert "cannot attach" in refusal(work, "--engine", "signal", "-p", target.pid)
        target.kill()
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
        assert "is a zombie" in refusal(work, "-p", target.pid)


def test_only_ptrace_refuses_a_process_that_is_traced(work, subject):
    require_engine("bpf")
    with waiting([subject, "simple"]) as target:
        assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, target.pid, None, None) == 0
        message = refusal(work, "--engine", "ptrace", "-p", target.pid)
        assert f"already traced by process {os.getpid()}" in message
        cairn("record", "--engine", "bpf", "-o", os.devnull, "-d", "0.01", "-p", target.pid)


def test_a_32_bit_process_is_refused(work):
    source = work / "pause.s"
    source.write_text(".globl _start\n_start: mov $29, %eax\nint $0x80\njmp _start\n")
    narrow = compile_program(work, source, "-m32", "-nostdlib", "-static")
    with subprocess.Popen([narrow]) as target:
        try:
            wait_until(lambda: "(sleeping)" in Path(f"/proc/{target.pid}/status").read_text())
            assert "is 32-bit" in refusal(work, "-p", target.pid)
        finally:
            target.kill()


def test_protected_processes_are_refused(work, subject):
    require_root()
    user = unprivileged_cairn(work)
    with waiting([subject, "simple"]) as target:
        assert "belongs to someone else, user root" in refusal(work, "-p", target.pid, program=user)
    with waiting([*AS_USER, subject, "undumpable"]) as target:
        assert "not dumpable" in refusal(work, "-p", target.pid, program=user)


def test_the_proc_of_another_namespace_is_refused(work):
    require_namespaces()
    program = ["unshare", "--pid", "--fork", CAIRN]
    assert "another PID namespace" in refusal(work, "--all", program=program)


@for_each_engine
@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_program_that_is_gone_keeps_its_names(work, engine, subject, fate):
    copy = Path(shutil.copy(subject, work / "copy"))
    with waiting([copy, "simple"]) as target:
        copy.unlink()
        if fate == "replaced":
            shutil.copy(CAIRN, copy)
        record_to_its_end(work, engine, target).stacks().assert_whole("main", "simple", "leaf")
