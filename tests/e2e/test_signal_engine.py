"""The signal engine works inside the program, which has to behave as it does without us."""

import os
import shutil

import pytest

from support import (
    AS_USER,
    BUILD,
    CAIRN,
    Recording,
    about,
    compile_program,
    record,
    record_command,
    require_root,
    run,
    started,
    unprivileged_cairn,
)

FAST = ["--rate", 5000]
SHARED = ("-shared", "-fPIC")


@pytest.fixture
def sandbox(program):
    return program("sandbox.c")


@pytest.fixture
def steady(program):
    return [program("time_shares.c"), "steady", 0.2]


@pytest.mark.parametrize(
    "source, mode",
    [
        ("own_signals.c", "own_profiler"),
        ("own_signals.c", "every_handler"),
        ("own_signals.c", "every_default"),
        ("own_signals.c", "every_default_by_system_call"),
        ("own_signals.c", "masked"),
        ("own_signals.c", "masked_by_system_call"),
        ("own_signals.c", "cancellation"),
        ("own_signals.c", "set_user_in_threads"),
        ("own_signals.c", "short_waits"),
        ("own_signals.c", "late_child_handler"),
        ("own_resources.c", "alternate_stack 512"),
        ("own_resources.c", "alternate_stack 100000"),
        ("own_resources.c", "jump_from_alternate_stack before"),
        ("own_resources.c", "jump_from_alternate_stack after"),
        ("own_resources.c", "unusable_alternate_stack"),
        ("own_resources.c", "absent_alternate_stack"),
        ("own_resources.c", "smallest_thread"),
        ("own_resources.c", "lowest_descriptor"),
        ("own_resources.c", "no_free_descriptor"),
        ("own_resources.c", "error_number"),
    ],
)
def test_the_program_is_sampled_and_undisturbed(work, program, source, mode):
    command = [program(source, "-Wl,-z,now"), *mode.split()]
    recording = record(work, command, options=FAST)
    recording.stacks().assert_whole("leaf")
    recording.assert_true_time("leaf")


@pytest.mark.parametrize("timer", ["profiling", "virtual"])
def test_the_signal_of_a_cpu_timer_stays_with_the_thread_that_runs(work, program, timer):
    command = [program("own_signals.c", "-Wl,-z,now"), "own_profiler_beside_a_wait", timer]
    recording = record(work, command)
    strays, signals = map(int, recording.result.stdout.split()[:2])
    assert strays <= signals / 5
    recording.assert_true_time()
    assert recording.report()["lost"] == 0
    assert recording.seconds("after_the_timer", "use_the_kernel") >= 0.15


def test_the_end_of_a_child_breaks_no_wait_of_another_thread(work, program):
    recording = record(work, [program("undisturbed.c"), "children_end"], options=["-r", 10000])
    assert recording.stacks().having("make_children").total > 0


def test_a_handler_for_children_that_comes_during_a_sample_waits_for_its_end(work, program):
    command = [program("own_signals.c", "-Wl,-z,now"), "child_handler_during_sample"]
    assert record(work, command, options=["-r", 10000]).stacks().having("descend").total > 0


def test_time_behind_a_mask_is_lost_rather_than_misplaced(work, program):
    recording = record(work, [program("own_signals.c"), "masked_by_instruction"])
    assert recording.seconds() == about(0.2) and recording.seconds("leaf") == about(0.2)
    assert recording.report()["lost"] == about(600)
    assert "blocked" in recording.notes()


def test_a_program_that_can_have_no_timer_is_named(work, steady):
    recording = record(work, ["prlimit", "--sigpending=0", *steady])
    assert f"{steady[0]} has threads that were not sampled" in recording.notes()
    assert "blocked" not in recording.notes()
    assert recording.report()["lost"] == about(200)


def test_the_programs_own_preloads_come_first(work, program):
    library = program("plugin.c", *SHARED)
    command = ["sh", "-c", f"{program('own_resources.c')} provider plugin_run"]
    recording = record(work, command, env={"LD_PRELOAD": str(library)})
    assert recording.result.stdout.startswith(f"{library}\n")
    recording.stacks().assert_whole("main", "plugin_run", "work_a")


@pytest.mark.parametrize("name", ["libplugin.so", "$ORIGIN/lib/libplugin.so"])
def test_dlopen_searches_the_callers_paths(work, name):
    (work / "lib").mkdir()
    compile_program(work, "plugin.c", *SHARED, output="lib/libplugin.so")
    host = compile_program(work, "own_resources.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib")
    recording = record(work, [host, "provider", "plugin_run", name])
    recording.stacks().assert_whole("main", "plugin_run", "work_a")


@pytest.mark.parametrize("sanitizer", ["address", "undefined", "thread"])
def test_sanitized_programs(work, program, sanitizer):
    command = [program("two_processes.c", f"-fsanitize={sanitizer}")]
    if run(command, status=None).returncode:
        pytest.skip(f"the {sanitizer} sanitizer does not work on this kernel")
    recording = record(work, command)
    assert "Sanitizer" not in recording.result.stderr
    for function in ("recurse", "thread_work", "child_work"):
        recording.stacks().assert_whole(function)


def test_thread_sanitizer_takes_no_samples_for_races(work, program):
    """The threads write their samples to the same places in the queue, one after the other."""
    command = [program("waiting.c", "-fsanitize=thread"), "crowd"]
    if run(command, status=None).returncode:
        pytest.skip("the thread sanitizer does not work on this kernel")
    recording = record(work, command, options=FAST)
    assert "Sanitizer" not in recording.result.stderr
    assert recording.stacks().having("computing").total


@pytest.mark.parametrize("penalty", ["refuse", "kill"])
def test_timers_serve_where_perf_events_are_forbidden(work, program, sandbox, penalty):
    under = [sandbox, "around", penalty]
    recording = record(work, [program("time_shares.c"), "thirds"], under=under)
    recording.assert_true_time()
    for function in ("in_user_mode", "in_system_calls", "in_page_faults"):
        assert recording.seconds("main", "thirds", function) == about(0.2)
    assert "perf events" in recording.notes()


@pytest.mark.parametrize("mode", ["short_threads", "short_processes"])
def test_timers_miss_no_short_life(work, program, sandbox, mode):
    recording = record(work, [program("families.c"), mode], under=[sandbox, "around", "refuse"])
    recording.assert_true_time()
    walked = recording.stacks().where(lambda frames: not frames[0].endswith("_[k]"))
    assert walked.share("child_work") > 0.3


@pytest.mark.parametrize("penalty", ["refuse", "kill", "trap"])
def test_a_program_that_forbids_perf_events_itself(work, sandbox, penalty):
    recording = record(work, [sandbox, "midway", penalty])
    assert recording.seconds("before_filter") == about(0.1)
    assert recording.seconds("under_filter") == about(0.5)


def test_such_a_filter_lasts_through_exec(work, sandbox, steady):
    recording = record(work, [sandbox, "around", "kill", *steady])
    assert recording.seconds("main", "in_user_mode") == about(0.2)


@pytest.mark.parametrize(
    "mode",
    [
        "strict",
        "allow_list refuse",
        "allow_list kill",
        "forking kill",
        "without_signal_actions refuse true",
        "without_thread_exits refuse",
        "without_shared_memory kill true",
    ],
)
def test_a_program_with_a_tight_filter_survives_and_is_named(work, sandbox, mode):
    recording = record(work, [sandbox, *mode.split()], options=FAST)
    assert f"{sandbox} was not followed under a seccomp filter" in recording.notes()


def test_a_filter_in_a_child_of_vfork_stops_sampling_only_there(work, sandbox, steady):
    recording = record(work, [sandbox, "in_vfork", "kill", *steady])
    assert "under a seccomp filter" in recording.notes()
    assert recording.stacks().having("in_user_mode").total


def test_a_tight_filter_may_come_after_the_recording(work, sandbox):
    command = ["sh", "-c", f"{sandbox} late kill; echo status $?"]
    line = [*record_command(work, "signal"), "--duration", "0.3", "--", *command]
    with started(line, cwd=work) as recorder:
        assert any("saved profile.cairn" in text for text in recorder.stderr)
        assert "status 0" in recorder.communicate()[0]


def test_auto_falls_back_and_says_so(work, sandbox, steady):
    for under in ([], [sandbox, "around", "kill"]):
        result = run([*under, *unprivileged_cairn(work), "record", "--", *steady], cwd=work)
        assert "engine signal" in result.stderr
        Recording(work / "profile.cairn").stacks().assert_whole("main", "in_user_mode")


def test_bpf_without_privileges_says_what_it_needs(work):
    command = [*unprivileged_cairn(work), "record", "--engine", "bpf", "--", "echo", "started"]
    result = run(command, status=125, cwd=work)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert "root" in result.stderr or "leaves it out" in result.stderr


def assert_named(work, path, cause, *arguments):
    """Whether it is the command or a child, it runs as usual and is named in the summary."""
    for command in ([path, *arguments], ["env", path, *arguments]):
        recording = record(work, command)
        summary = " ".join(recording.result.stderr.split())
        assert f"{path} was not followed: it is {cause}" in summary
        assert "ld.so" not in summary


def test_a_static_program_is_named(work, program):
    assert_named(work, program("time_shares.c", "-static"), "statically linked", "steady", 0)


def test_the_children_of_a_static_program_are_followed(work, program, steady):
    recording = record(work, [program("sandbox.c", "-static"), "around", "refuse", *steady])
    recording.stacks().assert_whole("main", "in_user_mode")


def test_a_set_user_id_program_is_named(work):
    require_root()
    path = shutil.copy("/bin/true", work)
    os.chmod(path, 0o4755)
    assert_named(work, path, "set-user-id")


def test_a_32_bit_program_is_named(work):
    (work / "exit.s").write_text(".globl _start\n_start: mov $1, %eax; xor %ebx, %ebx; int $0x80\n")
    path = compile_program(work, work / "exit.s", "-m32", "-nostdlib", "-static")
    if run(["sh", "-c", path], status=None).returncode:
        pytest.skip("this kernel does not run 32-bit programs")
    assert_named(work, path, "not a 64-bit program")


def record_with(work, cairn, command):
    result = run([*AS_USER, cairn, "record", "--engine", "signal", "--", *command], cwd=work)
    assert "ld.so" not in result.stderr
    return Recording(work / "profile.cairn", result)


@pytest.mark.parametrize("name", ["my build", "a:b", "$LIB"])
def test_a_folder_that_the_loader_cannot_name(work, program, name):
    folder = work / name
    folder.mkdir()
    run(["cp", "-a", CAIRN, *BUILD.glob("libcairn.so*"), folder])
    recording = record_with(work, folder / "cairn", [program("families.c"), "shell", "system"])
    recording.stacks().assert_whole("main", "child", "child_work")


def test_an_installed_cairn_finds_its_library(work, steady):
    run(["cmake", "--install", BUILD, "--prefix", "/opt/cairn"], env={"DESTDIR": str(work)})
    (work / "link").symlink_to(work / "opt/cairn/bin/cairn")
    record_with(work, work / "link", steady).stacks().assert_whole("main", "in_user_mode")
