"""libcairn's flight recorder: its control, its variables, its buffer, and bad input."""

import json
import signal

import pytest

from libcairn import (
    INCLUDE,
    for_each_linkage,
    linked,
    marker_counts,
    markers_by_name,
    record_with,
    run_alone,
)
from support import BUILD, Recording, about, cairn, record

PHASES = {"before", "during", "paused", "resumed", "after"}


@pytest.fixture
def flight(program):
    return linked(program, "library_flight.c")


def phases_in(path):
    return PHASES & {name for frames in Recording(path).stacks().counts for name in frames}


def busy_threads(recording):
    return {row["name"] for row in recording.report()["threads"] if row["samples"] >= 20}


@for_each_linkage
def test_start_pause_resume_stop_and_restart(program, work, linkage):
    run_alone(work, [linked(program, "library_flight.c", linkage), "life_cycle"])
    first = Recording(work / "run-1.cairn")
    assert phases_in(first.path) == {"during", "resumed"}
    assert first.report()["period_ns"] == 500000 and first.seconds() == about(0.24)
    assert marker_counts(first) == {"while recording": 1}
    assert phases_in(work / "run-2.cairn") == phases_in(work / "run-3.cairn") == {"after"}


@for_each_linkage
def test_threads_need_no_registration(program, work, linkage):
    recording = run_alone(work, [linked(program, "library_flight.c", linkage), "threads", ""])
    assert busy_threads(recording) == {"library_flight", "early", "late"}
    recording.stacks().assert_whole("run_named", "in_thread")


def test_the_thread_filter(flight, work):
    recording = run_alone(work, [flight, "threads", "nothing,,arl"])
    assert busy_threads(recording) == {"early"} and marker_counts(recording) == {"early": 1}


def test_it_runs_beside_a_recorder(flight, work, engine):
    recording = record(work, [flight, "life_cycle"], engine)
    assert phases_in(recording.path) == PHASES
    assert phases_in(work / "run-1.cairn") == {"during", "resumed"}


def test_save_on_a_signal_and_at_exit(flight, work):
    run_alone(work, [flight, "save_signal"])
    assert phases_in(work / "100%-1.cairn") == {"during"}
    assert phases_in(work / "100%-2.cairn") == {"during", "after"}


@for_each_linkage
def test_output_variable_profiles_from_start_to_exit(program, work, linkage):
    command = [linked(program, "library_flight.c", linkage), "phases", 0, 0]
    recording = record_with("alone", work, command)
    recording.assert_true_time()
    recording.stacks().assert_whole("_start", "main", "phases", "before")


@for_each_linkage
def test_a_process_ends_with_its_last_thread(program, work, linkage):
    command = [linked(program, "library_flight.c", linkage), "main_leaves_first"]
    record_with("alone", work, command).stacks().assert_whole("outlive_main", "in_thread")


def test_preloading_profiles_an_unmodified_program(program, work):
    command = [program("two_processes.c", "-g")]
    run_alone(work, command, LD_PRELOAD=BUILD / "libcairn.so", CAIRN_OUTPUT="%p.cairn")
    (path,) = work.iterdir()
    report = Recording(path).report()
    assert report["samples"] > 10 and path.stem == str(report["threads"][0]["pid"])


def test_rate_and_threads_variables(flight, work):
    command = [flight, "threads"]
    recording = record_with("alone", work, command, CAIRN_RATE=2000, CAIRN_THREADS="late")
    assert recording.report()["period_ns"] == 500000 and busy_threads(recording) == {"late"}


def test_signal_variables(flight, work):
    command = [flight, "phases", int(signal.SIGUSR1), int(signal.SIGUSR2)]
    variables = {"CAIRN_PAUSE_SIGNAL": "USR1", "CAIRN_SAVE_SIGNAL": "SIGUSR2", "CAIRN_PAUSED": 1}
    run_alone(work, command, CAIRN_OUTPUT="%n.cairn", **variables)
    assert phases_in(work / "1.cairn") == {"during"}
    assert phases_in(work / "2.cairn") == {"during", "after"}


def test_duration_variable(flight, work):
    recording = record_with("alone", work, [flight, "outlasts_a_second"], CAIRN_DURATION=1)
    assert phases_in(recording.path) == {"during"} and not marker_counts(recording)
    assert recording.report()["duration_ns"] == 1e9


def test_depth_variable(flight, work):
    recording = record_with("alone", work, [flight, "deep", 50], CAIRN_MAX_DEPTH=20)
    stacks = recording.stacks().having("during")
    assert stacks.total >= 20 and {frames[0] for frames in stacks.counts} == {"(truncated)"}
    assert max(frames.count("descend") for frames in stacks.counts) == 18


def test_a_deep_stack_spans_blocks_or_is_kept_as_truncated(flight, work):
    command = [flight, "deep", 4000]
    whole = record_with("alone", work, command).stacks().having("during")
    assert {frames.count("descend") for frames in whole.complete().counts} == {4000}

    recording = record_with("alone", work, command, CAIRN_BUFFER_SIZE="64K")
    cut = recording.stacks().having("during")
    assert {frames[0] for frames in cut.counts} == {"(truncated)"}
    assert all(1000 < frames.count("descend") < 4000 for frames in cut.counts)
    assert int(recording.result.stdout.split()[0]) >= 10
    assert "made way" in recording.notes()


def test_walks_that_outlast_a_period_leave_the_program_time(flight, work):
    variables = {"CAIRN_RATE": 20000, "CAIRN_MAX_DEPTH": 65536, "CAIRN_BUFFER_SIZE": "2M"}
    recording = record_with("alone", work, [flight, "deep_fixed_work", 20000], **variables)
    assert recording.stacks().having("count_to_ten_million").total > 0


def test_bad_variables_are_noted_in_the_recording(flight, work):
    variables = {
        "CAIRN_CRASH_HANDLER": "yes",
        "CAIRN_RATE": "-5",
        "CAIRN_BUFFER_SIZE": "1X",
        "CAIRN_MAX_DEPTH": "99999999999999999999",
        "CAIRN_SAVE_SIGNAL": "SEGV",
        "CAIRN_PAUSE_SIGNAL": "KILL",
        "CAIRN_DURATION": "soon",
        "CAIRN_PAUSED": "yes",
        "CAIRN_THREADS": "x" * 600,
    }
    recording = record_with("alone", work, [flight, "deep", 1], **variables)
    assert [name for name in variables if name not in recording.notes()] == []
    assert phases_in(recording.path) == {"during"}


def test_eight_writers_under_sampling_while_another_thread_saves(flight, work):
    result = run_alone(work, [flight, "storm"]).result
    markers, written, kept, recycled, dropped = map(int, result.stdout.split()[:5])
    assert written == kept + recycled + dropped
    assert written > markers > 1000 and kept > 100 and recycled > 100

    assert len(list(work.iterdir())) > 10
    for path in work.iterdir():
        opened = cairn("report", "--json", path)
        assert not complaints(opened) and json.loads(opened.stdout)["stacks"]["broken"] == 0
    last = Recording(work / "last.cairn")
    assert 0 < marker_counts(last)["step"] < kept
    stack = markers_by_name(last)["step"]["stack"]
    assert "writer" in stack and stack[-2:] == ("descend", "mark_with_stack")


@for_each_linkage
def test_restarts_while_other_threads_write_and_save(program, work, linkage):
    command = [linked(program, "library_flight.c", linkage), "restarts_under_writers"]
    assert run_alone(work, command).seconds("during") == about(0.12)


def test_time_with_all_signals_blocked_goes_to_no_other_function(program, work):
    command = [linked(program, "library_flight.c", "static"), "blocks_all_signals"]
    recording = record_with("alone", work, command)
    assert recording.seconds() == about(0.12) and "blocked all signals" in recording.notes()


def test_a_save_is_no_cancellation_point(flight, work):
    run_alone(work, [flight, "cancelled"])
    assert [path.name for path in work.iterdir()] == ["test.cairn"]


def test_loaded_with_dlopen(program, work):
    run_alone(work, [program("library_loader.c", INCLUDE), "load", BUILD / "libcairn.so"])
    Recording(work / "alone.cairn").stacks().assert_whole("run_thread", "label", "in_thread")


def test_loaded_with_dlopen_under_a_recorder(program, work, engine):
    command = [program("library_loader.c", INCLUDE), "load", "libcairn.so.0"]
    recording = record(work, command, engine, env={"LD_LIBRARY_PATH": str(BUILD)})
    for saved in (recording, Recording(work / "alone.cairn")):
        saved.stacks().assert_chain("run_thread", "label", "in_thread", right=0.9)


@for_each_linkage
def test_calls_before_start_after_stop_and_after_fork(program, work, linkage):
    recording = run_alone(work, [linked(program, "library_misuse.c", linkage), "wrong_times"])
    assert marker_counts(recording) == {"(unnamed)": 2, "never started": 1, "from the future": 1}
    assert marker_counts(Recording(work / "child.cairn")) == {"in child": 1}


@for_each_linkage
def test_calls_from_signal_handlers(program, work, linkage):
    recording = run_alone(work, [linked(program, "library_misuse.c", linkage), "handlers"])
    assert not complaints(cairn("report", recording.path)) and marker_counts(recording)


def test_bad_options_and_failed_saves(program, work):
    recording = run_alone(work, [linked(program, "library_misuse.c"), "bad_options"])
    assert list(work.iterdir()) == [recording.path]
    assert not complaints(cairn("report", recording.path))


def test_what_exceeds_a_limit_is_cut_and_counted(program, work):
    markers = markers_by_name(run_alone(work, [linked(program, "library_misuse.c"), "limits"]))
    assert markers["many labels"]["stack"].count("label") == 1024
    assert "é" * 255 in markers["é" * 63]["data"].values()
    assert markers["long label"]["stack"][-1].startswith("é" * 127)
    assert list(markers["many fields"]["data"].values()).count("short") == 16
    assert list(markers["long fields"]["data"].values()).count("é" * 255) == 3


def complaints(result):
    """A file that was saved early may have no samples yet, which is no fault."""
    return [line for line in result.stderr.splitlines() if "has no samples" not in line]
