"""The ptrace engine: programs that must not notice it, and programs that only it can serve."""

import ctypes
import errno
import os
import shutil
import signal
from pathlib import Path

import pytest

from support import (
    AS_USER,
    Recording,
    compile_program,
    record,
    record_command,
    require_engine,
    require_namespaces,
    require_root,
    run,
    started,
    unprivileged_cairn,
    wait_until,
)

OFTEN = ["--rate", "10000"]


@pytest.mark.parametrize(
    "mode",
    [
        "waits",
        "transfers",
        "batches",
        "completions",
        "readers_leave",
        "descriptors",
        "signals",
        "job_control",
        "execs_from_threads",
    ],
)
def test_a_program_is_not_disturbed(work, program, mode):
    recording = record(work, [program("undisturbed.c"), mode], "ptrace", OFTEN)
    assert recording.stacks().having("main", mode).total > 0
    assert "could not be traced" not in recording.notes()


@pytest.mark.parametrize("mode", ["children_end", "children_end_beside_socket"])
def test_the_end_of_a_child_breaks_no_wait_of_another_thread(work, program, mode):
    recording = record(work, [program("undisturbed.c"), mode], "ptrace", OFTEN)
    assert "its child processes" in recording.notes() and recording.report()["lost"] > 0


def can_borrow_descriptors():
    pidfd_getfd = 438
    ctypes.CDLL(None, use_errno=True).syscall(pidfd_getfd, -1, -1, 0)
    return ctypes.get_errno() == errno.EBADF


@pytest.mark.parametrize("call", ["pause", "recv"])
def test_a_parent_is_sampled_if_no_other_thread_could_suffer(work, program, call):
    if call == "recv" and not can_borrow_descriptors():
        pytest.skip("this needs pidfd_getfd()")
    command = [program("undisturbed.c"), "works_between_children", call]
    record(work, command, "ptrace").assert_true_time("work")


@pytest.mark.parametrize("mode", ["without_restarts", "without_sendto"])
def test_a_program_makes_no_call_that_its_filter_forbids(work, program, mode):
    recording = record(work, [program("sandbox.c"), mode, "kill"], "ptrace", OFTEN)
    assert recording.stacks().having("main", mode).total > 0


def test_a_call_that_starts_over_gets_to_its_end(work, program):
    require_engine("bpf")
    line = [*record_command(work, "ptrace", keeps_privileges=True), "--"]
    run([*line, program("undisturbed.c"), "starts_over"], cwd=work)
    recording = Recording(work / "profile.cairn")
    assert recording.report()["lost"] > 0 and recording.stacks().having("work").total < 150


def test_a_poll_that_does_not_wait_gets_its_time(work, program):
    record(work, [program("undisturbed.c"), "glances"], "ptrace").assert_true_time("work")


def test_more_threads_than_descriptors(work, program):
    command = ["sh", "-c", 'sleep 0.5 | "$0" idle 60', program("waiting.c")]
    under = ["prlimit", "--nofile=64:64"]
    idlers = record(work, command, "ptrace", ["--mode", "wall"], under=under).report()["threads"]
    assert sum(thread["name"] == "idler" for thread in idlers) == 60


def test_a_program_can_trace_its_child(work, program):
    recording = record(work, [program("undisturbed.c"), "traces_its_child"], "ptrace")
    assert "another tracer had it" in recording.notes() and recording.report()["lost"] > 50


def test_long_calls_get_their_time(work, program):
    recording = record(work, [program("undisturbed.c"), "long_calls"], "ptrace")
    recording.assert_true_time("work")
    recording.assert_true_time()


def test_processes_shorter_than_a_period_add_up(work, program):
    # Each gets a whole period or none, which is off by about the root of their number.
    command = ["bash", "-c", 'for i in {1..2000}; do /bin/true; done; exec "$0" waits']
    record(work, [*command, program("undisturbed.c")], "ptrace", ["-r", "100"]).assert_true_time()


def test_a_set_user_id_program_keeps_its_privileges(work, program):
    require_root()
    if os.statvfs(work).f_flag & os.ST_NOSUID:
        pytest.skip("this needs a temporary folder that allows set-user-id programs")
    privileged = Path(shutil.copy(program("undisturbed.c"), work))
    privileged.chmod(0o4755)
    record(work, [program("undisturbed.c"), "execs_privileged", privileged], "ptrace", OFTEN)


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-static"]), ("musl-gcc", [])])
def test_auto_turns_to_it_where_nothing_can_be_preloaded(work, compiler, flags):
    endless = compile_program(work, "endless.c", *flags, compiler=compiler)
    if "CapEff:\t0000000000000000" not in run([*AS_USER, "cat", "/proc/self/status"]).stdout:
        pytest.skip("this needs a user without capabilities")
    with started([*unprivileged_cairn(work), "record", "--", endless], cwd=work) as recorder:
        assert "using the ptrace engine, because the program" in recorder.stderr.readline()
        path = work / "profile.cairn"
        wait_until(lambda: Recording(path).samples_so_far("--function", "work") > 20)
        recorder.communicate()
    Recording(path).stacks().assert_chain("main", "work")


def test_a_user_attaches_and_leaves_no_trace(work, program):
    with started([*AS_USER, program("endless.c")]) as target:
        wait_until(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "endless\n")
        line = [*record_command(work, "ptrace")[:-2], "-d", "0.5", "-p", target.pid]
        assert "with the ptrace engine" in run(line, cwd=work).stderr
        assert "TracerPid:\t0\n" in Path(f"/proc/{target.pid}/status").read_text()
        assert target.communicate() == ("", "") and target.returncode == 0
    Recording(work / "profile.cairn").stacks().assert_whole("main", "work", least=5)


def test_a_program_keeps_its_name_when_it_execs(work):
    child = "i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done; exec true"
    command = ["bash", "-c", 'for i in {1..20}; do dash -c "$0"; done', child]
    recording = record(work, command, "ptrace", OFTEN)
    threads = recording.report("--function", "dash+*")["threads"]
    assert {thread["process"] for thread in threads if thread["samples"]} == {"dash"}


@pytest.fixture
def as_under_yama():
    """Runs a command that is told of ptrace_scope 1, in a file of its own. Nothing enforces it."""
    require_root()
    require_namespaces(["unshare", "--mount"])
    script = """mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama &&
        echo 1 >/proc/sys/kernel/yama/ptrace_scope && exec "$@" """
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def test_under_yama_the_tracer_is_the_ancestor_of_all(work, program, as_under_yama):
    script = 'exec 3<&0; orphan=$("$0" <&3 >/dev/null & echo $!); echo $$ $orphan; cat; exit 7'
    line = [*as_under_yama, *record_command(work, "ptrace"), "--", "sh", "-c", script]
    path = work / "profile.cairn"
    with started([*line, program("endless.c")], cwd=work) as recorder:
        (tracer,) = {parent_of(int(pid)) for pid in recorder.stdout.readline().split()}
        assert Path(f"/proc/{tracer}/comm").read_text() == "cairn-tracer\n"
        assert os.getpgid(tracer) == os.getpgid(recorder.pid)
        wait_until(lambda: Recording(path).samples_so_far("--function", "work") > 20)
        recorder.communicate()
    assert recorder.returncode == 7
    assert Recording(path).stacks().having("main", "work").total > 0


@pytest.mark.parametrize("ending", ["duration", "killed tracer", "signal"])
def test_under_yama_the_command_keeps_its_status(work, as_under_yama, ending):
    options = ["-d", "0.05"] if ending == "duration" else []
    script = "echo $PPID; read -r line; cut -d' ' -f4 /proc/$$/stat; exit 7"
    line = [*as_under_yama, *record_command(work, "ptrace"), *options, "--", "sh", "-c", script]
    with started(line, cwd=work) as recorder:
        parent = int(recorder.stdout.readline())
        if ending == "signal":
            recorder.terminate()
            assert recorder.wait() == 128 + signal.SIGTERM
            return
        if ending == "duration":
            assert any("waiting for the command" in line for line in recorder.stderr)
        else:
            os.kill(parent, signal.SIGKILL)
            wait_until(lambda: ") Z" in Path(f"/proc/{parent}/stat").read_text())
            parent = recorder.pid
        assert int(recorder.communicate()[0]) == parent and recorder.returncode == 7


def test_under_yama_a_command_that_cannot_run(work, as_under_yama):
    script = work / "script"
    script.write_text("#!/no/such/interpreter\n")
    script.chmod(0o755)
    result = record(work, [script], "ptrace", under=as_under_yama, status=127).result
    assert "interpreter" in result.stderr
