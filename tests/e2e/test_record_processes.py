"""Following a command into its threads and processes, and nowhere else."""

import os
import shutil

import pytest

from support import (
    AS_USER,
    IN_PID_NAMESPACE,
    Recording,
    about,
    record,
    record_command,
    require_namespaces,
    require_root,
    started,
)


@pytest.fixture
def families(program):
    return program("families.c")


def assert_both_worked(recording, parent=("main",), child=("main", "child")):
    stacks = recording.stacks()
    stacks.assert_whole(*parent, "parent_work")
    stacks.assert_whole(*child, "child_work")
    assert recording.seconds("child_work") == about(0.15)
    assert recording.notes() == ""


def pids_in(recording, function):
    return {thread["pid"] for thread in recording.report("--function", function)["threads"]}


@pytest.mark.parametrize(
    "way", ["execv", "execve", "execl", "execle", "execlp", "fexecve", "syscall"]
)
def test_exec(work, engine, families, way):
    recording = record(work, [families, "replace", way], engine)
    assert_both_worked(recording)
    recording.assert_true_time()


def test_exec_from_a_second_thread(work, engine, families):
    recording = record(work, [families, "replace_from_thread"], engine)
    assert_both_worked(recording, parent=("exec_in_thread",))


def test_exec_from_a_set_user_id_program(work, program):
    require_root()
    first = shutil.copy(program("families.c", "-no-pie"), work)
    shutil.chown(first, 65534)
    os.chmod(first, 0o4755)
    second = [program("time_shares.c", "-no-pie"), "steady", 0.2]  # at the same addresses
    stacks = record(work, [first, "replace_by", *second], "bpf").stacks()
    stacks.assert_whole("main", "parent_work")
    stacks.assert_whole("main", "steady", "in_user_mode")


def test_failed_execs_change_nothing(work, engine, families):
    recording = record(work, [families, "fail_to_replace"], engine)
    recording.stacks().assert_whole("main", "fail_to_replace", "parent_work")
    recording.assert_true_time()
    assert recording.notes() == ""


@pytest.mark.parametrize("way", ["fork", "_Fork", "clone", "syscall"])
def test_a_copy_of_the_process(work, engine, families, way):
    recording = record(work, [families, "copy", way], engine)
    assert_both_worked(recording, child=("run_cloned",))
    assert pids_in(recording, "child_work").isdisjoint(pids_in(recording, "parent_work"))


def test_a_forked_child_has_no_thread_of_ours(work, families):
    record(work, [families, "copy_is_alone"]).stacks().assert_whole(
        "main", "copy_is_alone", least=1
    )


@pytest.mark.parametrize(
    "how",
    [
        "spawn vfork",
        "spawn posix_spawn",
        "shell system",
        "shell system bare",
        "shell popen",
        "shell popen bare",
    ],
)
def test_a_child_that_runs_a_program(work, engine, families, how):
    recording = record(work, [families, *how.split()], engine)
    assert_both_worked(recording)
    recording.assert_true_time()


def test_a_script(work, engine, families):
    for name, first_line in (("outer", "#! /usr/bin/env sh"), ("inner", "# no interpreter")):
        command = "./inner" if name == "outer" else f"{families} copy fork"
        (work / name).write_text(f"{first_line}\n{command}\n")
        (work / name).chmod(0o755)
    assert_both_worked(record(work, ["./outer"], engine), child=("run_cloned",))


def test_short_processes(work, engine, families):
    recording = record(work, [families, "short_processes"], engine)
    recording.stacks().assert_whole("main", "child", "child_work", least=200)
    recording.assert_true_time()
    assert len(pids_in(recording, "child_work")) > 90


def test_short_threads(work, engine, families):
    recording = record(work, [families, "short_threads"], engine)
    for entry in ("end_by_exit", "end_by_return"):
        recording.stacks().assert_whole(entry, least=100)
    recording.assert_true_time("child_work")


def test_a_thread_that_outlives_the_main_one(work, engine, families):
    recording = record(work, [families, "main_thread_ends_first"], engine)
    recording.stacks().assert_whole("outlive_main", "child_work")


def test_thread_names_of_any_bytes(work, engine, families):
    names = {"a b;c": "a b;c", "\n\x1b\udcff": r"\x0a\x1b\xff", "né": "né", "x" * 20: "x" * 15}
    recording = record(work, [families, "named_threads", *names], engine)
    threads = recording.report("--function", "child_work")["threads"]
    assert {thread["name"] for thread in threads} == set(names.values())


def test_a_daemon_outlives_the_recording_unharmed(work, engine, families):
    for name in ("requests", "answers"):
        os.mkfifo(work / name)
        (work / name).chmod(0o666)
    recording = record(work, [families, "leave_daemon", "requests", "answers"], engine)
    recording.stacks().assert_whole("main", "parent_work")
    (work / "requests").write_text("\n")
    assert (work / "answers").read_text() == "from a shell\nfrom an exec\n"


def test_other_processes_are_left_out(work, engine, program, families):
    with started([program("endless.c")]) as stranger:
        recording = record(work, [families, "copy", "fork"], engine)
        assert stranger.poll() is None
    assert {thread["process"] for thread in recording.report()["threads"]} == {"families"}
    recording.assert_true_time()


def test_a_recorder_that_is_being_recorded(work, engine, families):
    inner = [*record_command(work, "signal"), "-o", "inner.cairn", "--", families, "copy", "fork"]
    # The outer recorder's user runs the inner one.
    outer = record(work, [word for word in inner if word not in AS_USER], engine)
    assert_both_worked(Recording(work / "inner.cairn"), child=("run_cloned",))
    assert "cairn" in {thread["process"] for thread in outer.report()["threads"]}


def test_a_recorder_inside_a_pid_namespace(work, engine, families):
    require_namespaces()
    recording = record(work, [families, "spawn", "vfork"], engine, under=IN_PID_NAMESPACE)
    assert_both_worked(recording)
    assert max(pids_in(recording, "child_work")) < 20


def test_scripts_inside_a_pid_namespace(work, engine):
    unshare = [*IN_PID_NAMESPACE, "--map-root-user"]
    require_namespaces([*AS_USER, *unshare])
    script = "import os, time\ndef inside():\n while time.process_time() < 0.4: sum(range(999))\n"
    script += "child = os.fork(); inside(); child and os.wait()"
    recording = record(work, [*unshare, "/usr/bin/python3", "-c", script], engine)
    assert len(pids_in(recording, "inside")) == 2


def test_targets_inside_pid_namespaces(work, engine, families):
    unshare = [*IN_PID_NAMESPACE, "--map-root-user"]
    require_namespaces([*AS_USER, *unshare])
    inside = " ".join([*unshare, str(families), "copy", "fork"])
    recording = record(work, ["sh", "-c", f"{inside} & {inside}; wait"], engine)
    recording.stacks().assert_whole("main", "parent_work")
    assert len(pids_in(recording, "parent_work") | pids_in(recording, "child_work")) == 4
    assert recording.notes() == ""
