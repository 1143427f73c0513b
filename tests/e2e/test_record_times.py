"""Samples add up to the true CPU time, and fall on the code that has used it."""

import os

import pytest

from support import about, record, require_root, started

CYCLES = 3200


@pytest.fixture
def shares(program):
    return program("time_shares.c")


@pytest.fixture
def contested(shares):
    """Like `shares`, but a command that has to share its processor with a busy process."""
    command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), shares]
    with started([*command, "steady", "100"]):
        yield command


def assert_first_quarter_has_its_share(recording):
    # Neighbouring samples fall on nearly the same phase, so 800 of them vary by about 0.045.
    assert recording.stacks().share("first_quarter") == pytest.approx(0.25, abs=0.12)


@pytest.mark.parametrize("rate, seconds", [(10, 3), (100, 0.8), (1000, 0.3), (10000, 0.3)])
def test_any_rate(work, engine, shares, rate, seconds):
    # A processor's timer finds a thread that shares it only by chance, which needs many samples.
    tolerance = max(0.25, 4 * (rate * seconds) ** -0.5 if engine == "bpf" else 0)
    recording = record(work, [shares, "steady", seconds], engine, ["-r", rate])
    assert recording.report()["period_ns"] == 10**9 // rate
    assert recording.seconds("main", "in_user_mode") == pytest.approx(seconds, rel=tolerance)


@pytest.mark.parametrize("rate", [1000, 2000])
def test_no_lockstep_with_the_program(work, engine, shares, rate):
    assert_first_quarter_has_its_share(
        record(work, [shares, "cycles", 1 / rate, CYCLES], engine, ["-r", rate])
    )


def test_no_lockstep_with_the_scheduler(work, engine, contested):
    assert_first_quarter_has_its_share(record(work, [*contested, "cycles", 0.001, CYCLES], engine))


def test_timers_alone_give_true_times_on_a_busy_processor(work, program, contested):
    under = [program("sandbox.c"), "around", "refuse"]
    record(work, [*contested, "clock_watcher"], under=under).assert_true_time("watching_its_clock")


def test_system_time_goes_to_its_cause(work, engine, shares):
    recording = record(work, [shares, "thirds"], engine)
    recording.assert_true_time()
    for function in ("in_user_mode", "in_system_calls", "in_page_faults"):
        assert recording.seconds("main", "thirds", function) == about(0.2)


def test_kernel_frames_are_on_top(work, shares):
    require_root()
    stacks = record(work, [shares, "thirds"], "bpf").stacks()
    for frames in stacks.counts:
        in_kernel = [name.endswith("_[k]") for name in frames]
        assert in_kernel == sorted(in_kernel)
    assert stacks.having("in_system_calls").share("main", "do_syscall_64_[k]", "vfs_read_[k]") > 0.5
    assert stacks.having("in_page_faults").share("main", "handle_mm_fault_[k]") > 0.1


def test_the_end_of_a_process_has_kernel_frames_only(work, shares):
    require_root()
    recording = record(work, [shares, "slow_exit"], "bpf", ["-r", 4000])
    exiting = recording.stacks().having("exit_mmap_[k]")
    assert 10 <= exiting.total <= recording.report()["stacks"]["kernel_only"]
    assert all(name.endswith("_[k]") for frames in exiting.counts for name in frames)
    assert recording.complete_share() > 0.99
