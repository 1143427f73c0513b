"""Libraries that come and go, and whose files do not stay as they were."""

import os
import shutil

import pytest

from support import record

VERSION_B = ("-DWORK=work_b", "-DFRAME_BYTES=1000")
HOLD_UP_RECORDER = ["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh"]


@pytest.fixture(params=["sha1", "none"], ids=["build_id", "no_build_id"])
def versions(request, program):
    flags = ("-shared", "-fPIC", f"-Wl,--build-id={request.param}")
    return program("plugin.c", *flags), program("plugin.c", *flags, *VERSION_B)


def assert_never_confused(stacks):
    assert stacks.having("use_a", "work_b").total == stacks.having("use_b", "work_a").total == 0
    for version in "ab":
        whole = stacks.having(f"work_{version}").complete()
        assert whole.having("main", f"use_{version}", "plugin_run").total == whole.total


def assert_both_named(stacks, least=120):
    """Each version works for 200 periods."""
    assert_never_confused(stacks)
    assert min(stacks.having("main", name).total for name in ("work_a", "work_b")) > least


@pytest.mark.parametrize("rounds", [1, 200])
def test_one_library_in_the_place_of_another(work, engine, program, versions, rounds):
    stacks = record(
        work, [program("plugin_host.c"), "replaced", rounds, *versions], engine
    ).stacks()
    assert_both_named(stacks, least=100)


@pytest.mark.parametrize("mode", ["overwritten", "deleted", "from_memory"])
def test_a_file_that_does_not_last(work, engine, program, versions, mode):
    stacks = record(work, [program("plugin_host.c"), mode, 1, *versions], engine).stacks()
    assert_both_named(stacks)


def test_ptrace_notices_a_file_that_is_rewritten(work, program, versions):
    command = [program("plugin_host.c"), "overwritten", 1, *versions]
    assert_both_named(record(work, command, "ptrace").stacks())


# Each version of a file lasts longer than a tick, or its time stamp could not tell it apart.
@pytest.mark.parametrize(
    "mode, rounds", [("overwritten", 15), ("deleted", 15), ("from_memory", 300)]
)
def test_a_late_recorder_may_lack_names_but_gives_no_wrong_ones(
    work, engine, program, versions, mode, rounds
):
    command = [*HOLD_UP_RECORDER, program("plugin_host.c"), mode, rounds, *versions]
    stacks = record(work, command, engine).stacks()
    assert stacks.total > 200
    assert_never_confused(stacks)


def test_stacks_in_lost_mappings_do_not_pass_as_complete(work, program, versions):
    one_processor = ["taskset", "-c", min(os.sched_getaffinity(0))]  # Each has its own ring.
    host = [program("plugin_host.c"), "replaced", 5000, *versions]
    recording = record(work, [*HOLD_UP_RECORDER, *one_processor, *host], "bpf")
    assert "fell behind" in recording.notes()
    assert recording.stacks().complete().total > 0
    assert_never_confused(recording.stacks().complete())


def test_a_program_that_is_deleted_as_it_starts(work, engine, program, versions):
    host = shutil.copy(program("plugin_host.c"), work)
    assert_both_named(record(work, [host, "program_deleted", 1, *versions], engine).stacks())


def test_samples_never_wait_for_the_dynamic_loader(work, engine, program, versions):
    stacks = record(work, [program("plugin_host.c"), "contended", 100, *versions], engine).stacks()
    stacks.assert_whole("hold_loader_lock", "locked_work")
    assert_both_named(stacks, least=100)


def test_generated_code_in_the_place_of_a_library(work, engine, program, versions):
    command = [program("plugin_host.c"), "succeeded_by_generated", 1, *versions]
    stacks = record(work, command, engine).stacks()
    assert stacks.having("plugin_run").complete().share("use_a") == 1
    assert stacks.where(lambda frames: frames[-1].startswith("[anonymous]")).total > 100
