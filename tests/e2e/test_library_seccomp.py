"""libcairn's flight recorder in programs that have seccomp filters."""

import pytest

from libcairn import for_each_linkage, linked, record_with
from support import BUILD, run

PRELOAD = {"LD_PRELOAD": str(BUILD / "libcairn.so")}


@pytest.fixture
def sandbox(program):
    return program("sandbox.c")


@pytest.mark.parametrize(
    "mode", ["strict", "allow_list", "forking", "ending_thread", "without_renames"]
)
def test_it_saves_and_steps_back_before_a_deadly_filter(work, sandbox, mode):
    recording = record_with("alone", work, [sandbox, mode, "kill"], **PRELOAD)
    assert recording.stacks().having("before_filter").total
    assert "seccomp filter" in recording.notes()


def test_no_signal_is_left_for_a_thread_that_sleeps_until_the_filter(work, sandbox):
    run([sandbox, "sleeping_thread", "kill"], cwd=work, env=PRELOAD)


@pytest.mark.parametrize("mode", ["midway", "without_sockets"])
def test_it_goes_on_under_a_filter_that_it_can_bear(work, sandbox, mode):
    recording = record_with("alone", work, [sandbox, mode, "kill"], **PRELOAD)
    assert recording.stacks().having("under_filter").total
    assert "seccomp filter" not in recording.notes()


@for_each_linkage
def test_it_starts_under_a_filter_that_kills_for_perf_events(program, work, sandbox, linkage):
    flight = linked(program, "library_flight.c", linkage)
    recording = record_with("alone", work, [sandbox, "around", "kill", flight, "phases", 0, 0])
    assert recording.stacks().having("before").total
    assert "perf events" in recording.notes()
