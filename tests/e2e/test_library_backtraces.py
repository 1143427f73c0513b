"""libcairn's backtraces: as addresses, as values, as dumps, and in the crash handler."""

import json
import re
import signal
from collections import namedtuple

import pytest

from libcairn import for_each_linkage, linked, marker_counts
from support import Recording, cairn, run

Frame = namedtuple("Frame", "name trust flags category place module build_id offset")
DUMP_LINE = re.compile(r"#(\d+) +pc 0x[0-9a-f]+  sp 0x([0-9a-f]+)  (\w+) +([^+]+)(.*)")
NO_CORE = ["prlimit", "--core=0", "--stack=8388608"]


def frames_in(output):
    return [Frame(*line.split("|")) for line in output.splitlines() if "|" in line]


def dumped_names(output):
    return [match[4] for match in map(DUMP_LINE.fullmatch, output.splitlines()) if match]


@for_each_linkage
@pytest.mark.parametrize("mode", ["plain", "odd_frames", "threads", "handlers", "fibers"])
def test_backtrace_equals_that_of_the_c_library(program, linkage, mode):
    run([linked(program, "library_backtrace.c", linkage), mode])


@pytest.mark.parametrize("flag", ["-O0", "-fno-omit-frame-pointer"])
def test_backtrace_with_frame_pointers(program, flag):
    run([linked(program, "library_backtrace.c", "shared", flag), "odd_frames"])


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_backtrace_through_libraries_that_replace_each_other(program, linkage):
    versions = [
        program("library_callback.c", "-shared", "-fPIC", f"-DFRAME_BYTES={size}")
        for size in (300, 900)
    ]
    run([linked(program, "library_backtrace.c", linkage), "libraries", *versions, *versions])


@pytest.fixture
def traces(program):
    return linked(program, "library_traces.c")


def test_a_serialized_trace_has_the_same_names_in_other_processes(program, traces, work):
    written = run([traces, "serialize", work / "stack", 0, 0]).stdout
    frames = frames_in(written)
    names = ["capture", "descend", "descend", "handler", "eval now", "interpret", "serialize"]
    assert [frame.name for frame in frames[:8]] == [*names, "main"]
    assert [frame.trust for frame in frames[:6]] == ["1", "2", "2", "0", "0", "2"]
    assert (frames[3].flags, frames[3].place) == ("1", "app.lua:12")
    assert (frames[4].flags, frames[4].category) == ("2", "Script")
    assert frames[0].module == str(traces)
    assert frames[0].build_id in run(["readelf", "-n", traces]).stdout
    assert run(["addr2line", "-fe", traces, frames[0].offset]).stdout.startswith("capture\n")

    # Another program has everything at other addresses, even where they are not randomized.
    for reader in (traces, linked(program, "library_traces.c", "fully_static")):
        read = run([reader, "deserialize", work / "stack"]).stdout
        assert read.startswith("status 0\n") and frames_in(read) == frames
    shown = json.loads(cairn("backtrace", "--json", work / "stack").stdout)
    assert [frame["name"] for frame in shown["frames"][:8]] == [*names, "main"]


def test_a_trace_gets_no_names_from_another_build(program, traces, work):
    run(["cp", traces, work / "program"])
    run([work / "program", "serialize", work / "stack", 0, 0])
    run(["cp", linked(program, "library_traces.c", "static"), work / "program"])
    frames = frames_in(run([traces, "deserialize", work / "stack"]).stdout)
    assert {frame.name for frame in frames if frame.module == str(work / "program")} == {""}


def test_skip_and_depth(traces, work):
    output = run([traces, "serialize", work / "stack", 2, 2]).stdout
    assert output.startswith("status 1\n")
    names = [frame.name for frame in frames_in(output)]
    assert names == ["descend", "handler", "eval now", "interpret"]


def test_seeded_round_trips_and_damage(traces):
    assert run([traces, "round_trips"]).stderr == ""


def test_capture_and_dump_begin_at_a_signals_context(traces):
    result = run([traces, "from_context"])
    names = ["interrupted", "descend", "from_context", "main"]
    assert [frame.name for frame in frames_in(result.stdout)[:4]] == names
    assert dumped_names(result.stderr)[:4] == names


@for_each_linkage
def test_a_dump_has_no_depth_limit(program, linkage):
    depth = 70000
    lines = run([linked(program, "library_traces.c", linkage), "dump_deep", depth]).stderr
    rows = [DUMP_LINE.fullmatch(line).groups() for line in lines.splitlines()]
    indexes, addresses, trusts, names, _ = zip(*rows)
    assert names[: depth + 3] == ("dump", *["descend"] * depth, "dump_deep", "main")
    assert names[-1] == "_start"
    assert list(map(int, indexes)) == list(range(len(rows)))
    assert list(addresses) == sorted(set(addresses))
    assert trusts[0] == "ctx" and set(trusts[1:]) == {"cfi"}


def test_a_dump_without_symbols_names_the_module(program):
    stripped = linked(program, "library_traces.c", "shared", "-s")
    assert dumped_names(run([stripped, "dump_deep", 1]).stderr)[0] == str(stripped)


def test_a_dump_to_a_closed_pipe_does_no_harm(traces):
    run([traces, "dump_to_nowhere"])


CRASHES = {
    "segv": (signal.SIGSEGV, "crash_here"),
    "aborts": (signal.SIGABRT, "abort"),
    "divides": (signal.SIGFPE, "main"),
    "traps": (signal.SIGILL, "main"),
    "is_sent_a_signal": (signal.SIGBUS, "is_sent_a_signal"),
    "calls_null": (signal.SIGSEGV, "calls_null"),
    "overflows": (signal.SIGSEGV, "overflows"),
    "overflows_in_thread": (signal.SIGSEGV, "overflow_stack"),
    "together": (signal.SIGSEGV, "crash_here"),
}


@pytest.mark.parametrize(
    "mode, linkage",
    [(mode, "shared") for mode in CRASHES]
    + [
        ("overflows_in_thread", "static"),
        ("overflows", "fully_static"),
        ("aborts", "fully_static"),
    ],
)
def test_a_crash_is_dumped_and_saved_and_ends_as_it_would_have(program, work, linkage, mode):
    number, function = CRASHES[mode]
    command = [*NO_CORE, linked(program, "library_crash.c", linkage), mode]
    assert run(command, status=-number, cwd=work).stderr == ""

    variables = {"CAIRN_CRASH_HANDLER": "1", "CAIRN_OUTPUT": "test.cairn", "CAIRN_RATE": "5000"}
    report = run(command, status=-number, cwd=work, env=variables).stderr
    assert report.count(" got SIG") == 1 and f" got {number.name}" in report
    assert function in dumped_names(report)
    assert "(broken)" not in report and "(truncated)" not in report
    markers = marker_counts(Recording(work / "test.cairn"))
    assert ("last words" in markers) == (mode in ("segv", "together"))


def test_an_overflow_is_dumped_without_the_flight_recorder(program, work):
    command = [*NO_CORE, linked(program, "library_crash.c"), "overflows_in_thread"]
    result = run(command, status=-signal.SIGSEGV, cwd=work, env={"CAIRN_CRASH_HANDLER": "1"})
    assert dumped_names(result.stderr).count("recurse") > 1000
    assert not list(work.iterdir())


@for_each_linkage
def test_an_earlier_handler_gets_the_same_signal(program, work, linkage):
    command = [linked(program, "library_crash.c", linkage), "earlier_handler"]
    assert dumped_names(run(command, status=42, cwd=work).stderr).count("crash_here") == 1
    (path,) = work.glob("cairn-crash-*.cairn")
    assert marker_counts(Recording(path)) == {"last words": 1}
