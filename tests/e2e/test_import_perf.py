"""cairn import, of what perf has recorded."""

import functools
import gzip
import json
import os
import re
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

import perf_format
from perf_format import MS, PerfData
from support import Recording, cairn, compile_program, require_root, run
from test_export_clients import pprof

PERF_RECORD = ["perf", "record", "-F", "997", "--no-bpf-event"]
PERF_RECORD += ["-m", "8M"] if os.geteuid() == 0 else ["--user-callchains"]
DWARF = ("--call-graph", "dwarf,4096")
RECURSION = ("main", *["recurse"] * 50, "inlined_work")
WITH_FRAME_POINTERS = ("-g", "-fno-omit-frame-pointer")


@functools.cache
def perf_refusal():
    if not shutil.which("perf"):
        return "this needs perf"
    result = run([*PERF_RECORD, "-e", "cpu-clock", "-g", "-o", "-", "true"], status=None)
    return f"perf does not work for this user: {result.stderr}" if result.returncode else None


def perf_record(folder, command, *options, output="perf.data", events="cpu-clock"):
    """perf's cache of files goes into `folder`, and only for a test that asks for it."""
    if perf_refusal():
        pytest.skip(perf_refusal())
    cache = [] if output == "cached.data" else ["--no-buildid-cache"]
    line = [*PERF_RECORD, "-e", events, *cache]
    result = run(
        [*line, *options, "-o", output, "--", *command],
        cwd=folder,
        env={"HOME": str(folder)},
        text=False,
    )
    return result.stdout if output == "-" else folder / output


def imported(work, source, *options, **run_options):
    """`source` is a path, or bytes for standard input."""
    path = Path(tempfile.mktemp(".cairn", dir=work))
    if isinstance(source, bytes):
        source, run_options = "-", {"input": source, "text": False}
    env = {"HOME": str(work), **run_options.pop("env", {})}
    return Recording(path, cairn("import", source, "-o", path, *options, env=env, **run_options))


def refusal(work, data, *options):
    (work / "bad.data").write_bytes(data)
    result = cairn("import", "bad.data", *options, cwd=work, status=1)
    assert result.stderr.count("\n") == 1 and not (work / "profile.cairn").exists()
    return result.stderr


def perf_counts(path, event="cpu-clock"):
    """The number of samples by thread id, as perf reads them."""
    lines = run(["perf", "script", "-i", path, "-G", "-F", "tid,event"]).stdout.splitlines()
    tids = [int(line.split()[0]) for line in lines if event in line]
    return {tid: tids.count(tid) for tid in set(tids)}


def thread_counts(recording):
    counts = {}
    for thread in recording.report()["threads"]:
        counts[thread["tid"]] = counts.get(thread["tid"], 0) + thread["samples"]
    return counts


@pytest.fixture(scope="module")
def copies(program, tmp_path_factory):
    """Stack copies of a program without frame pointers, which a shell starts."""
    command = ["sh", "-c", f"{program('two_processes.c', '-g')}; true"]
    return perf_record(tmp_path_factory.mktemp("perf"), command, *DWARF)


def test_stack_copies_are_unwound(copies, work):
    shutil.copy(copies, work / "perf.data")
    assert "next, try: cairn report" in cairn("import", cwd=work).stderr
    recording = Recording(work / "profile.cairn")
    stacks = recording.stacks()
    stacks.assert_whole("_start", *RECURSION)
    stacks.assert_whole("_start", "main", "child_work")
    stacks.assert_whole("thread_work")

    report = recording.report()
    assert thread_counts(recording) == perf_counts(copies)
    assert {"two_processes", "child"} <= {thread["process"] for thread in report["threads"]}
    assert report["period_ns"] == pytest.approx(1e9 / 997, abs=1)
    assert report["trust"]["cfi"] > 0.9 * (report["trust"]["total"] - report["trust"]["ctx"])
    assert "cairn import" in cairn("report", copies, status=1).stderr


def test_a_short_copy_gives_a_truncated_stack(program, work):
    path = perf_record(work, [program("two_processes.c", "-g")], "--call-graph", "dwarf,256")
    recording = imported(work, path)
    deep = recording.stacks().having("inlined_work")
    assert deep.total > 20 and {frames[:2] for frames in deep.counts} == {
        ("(truncated)", "recurse")
    }
    assert "dwarf,65528" in cairn("report", "--trust", recording.path).stdout


def test_chains_of_frame_pointers_count_as_such(program, work):
    path = perf_record(work, [program("two_processes.c", *WITH_FRAME_POINTERS)], "-g")
    recording = imported(work, path)
    recording.stacks().assert_whole(*RECURSION, share=0.8)
    trust = recording.report()["trust"]
    assert trust["fp"] == trust["total"] - trust["ctx"] > 0
    assert "perf followed the frame pointer" in cairn("report", "--trust", recording.path).stdout


def test_a_chain_that_skips_a_caller_is_not_complete(work):
    source = work / "skips.c"
    source.write_text(
        """
        __attribute__((noinline, optimize("omit-frame-pointer"))) void leaf(void)
        { for (volatile int i = 0; i < 300000000; i++); }
        __attribute__((noinline)) void hidden(void) { leaf(); __asm__(""); }
        int main(void) { hidden(); __asm__(""); }
        """
    )
    path = perf_record(work, [compile_program(work, source, *WITH_FRAME_POINTERS)], "-g")
    stacks = imported(work, path).stacks().having("leaf")
    assert stacks.having("(truncated)", "main", "leaf").total == stacks.total > 0


def test_one_of_several_events_is_taken(program, work):
    path = perf_record(work, [program("two_processes.c", "-g")], events="page-faults,cpu-clock")
    recording = imported(work, path)
    assert thread_counts(recording) == perf_counts(path)
    assert "page-faults" in recording.notes() and "no callers" in recording.notes()
    assert recording.stacks().having("inlined_work").complete().total == 0

    faults = imported(work, path, "--event", "page-faults")
    assert faults.report()["samples"] == sum(perf_counts(path, "page-faults").values())
    assert "not for time" in faults.notes()
    error = cairn("import", path, "--event", "cycles", cwd=work, status=1).stderr
    assert re.search("no samples of 'cycles', only of page-faults.*, cpu-clock", error)


def test_an_event_is_not_shown_as_time(program, work, two_processes):
    path = perf_record(work, [program("two_processes.c", "-g")], events="page-faults")
    faults = imported(work, path)
    assert faults.report()["event"].startswith("page-faults")
    for command in (["report"], ["report", faults.path], ["diff", faults.path]):
        text = cairn(*command, faults.path).stdout
        assert re.search("samples? of page-faults", text) and "CPU time" not in text
    for command in ("report", "diff"):
        assert "of page-faults" in cairn(command, faults.path, two_processes.path, status=1).stderr

    cairn("export", faults.path, "--format", "pprof", "-o", work / "faults.pb.gz")
    assert "samples/count\n" in pprof(work / "faults.pb.gz", "-raw")
    cairn("export", faults.path, "--format", "speedscope", "-o", work / "faults.json")
    threads = json.loads((work / "faults.json").read_text())["profiles"]
    assert {thread["unit"] for thread in threads} == {"none"}


@pytest.mark.parametrize("output", ["-", "perf.data"])
def test_compressed_records_in_a_file_and_a_pipe(program, work, output):
    data = perf_record(work, [program("two_processes.c", "-g")], *DWARF, "-z", output=output)
    recording = imported(work, data)
    recording.stacks().assert_whole("_start", *RECURSION)
    assert "cut off" not in recording.notes()


def test_kernel_frames_have_names(program, work):
    require_root()
    command = [program("time_shares.c"), "thirds"]
    stacks = imported(work, perf_record(work, command, *DWARF)).stacks()
    in_kernel = stacks.having("ksys_read_[k]")
    assert in_kernel.total > 50
    assert in_kernel.complete().having("__libc_start_main").total > 0.9 * in_kernel.total


def test_a_file_that_was_cut_off_gives_what_is_whole(program, work):
    # On one processor, records are in the order of time, so the first half is the recursion.
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), program("two_processes.c", "-g")]
    copies = perf_record(work, pinned, *DWARF, output="whole.data")
    data = copies.read_bytes()
    whole = imported(work, copies).stacks()
    start, size = struct.unpack_from("<QQ", data, 40)
    unfinished = data[:48] + bytes(8) + data[56 : start + size]  # as when perf is killed
    for variant in (unfinished, data[:-100]):
        recording = imported(work, variant)
        assert "cut off" in recording.notes() and recording.stacks().total == whole.total

    half = data[: start + size // 2]
    for variant in (half, gzip.compress(half, 1)[:-12]):  # It lacks more than its trailer.
        recording = imported(work, variant)
        assert "cut off" in recording.notes() and 0 < recording.stacks().total < whole.total
        recording.stacks().assert_whole("_start", *RECURSION, least=5)
    for size in (8, 50, 110, start):
        assert "cut off" in refusal(work, data[:size])


def test_a_rebuilt_program_is_not_trusted(work):
    built = compile_program(work, "two_processes.c")
    path = perf_record(work, [built], *DWARF, output="cached.data")
    unfinished = work / "unfinished.data"  # It has no build ids.
    start, size = struct.unpack_from("<QQ", path.read_bytes(), 40)
    unfinished.write_bytes(path.read_bytes()[: start + size])
    assert imported(work, unfinished).stacks().having("recurse").total > 0

    shutil.copytree(work / ".debug", work / "cache", symlinks=True)  # perf has made hard links.
    shutil.copyfile(compile_program(work, "two_processes.c", "-O0", output="other"), built)
    cached = imported(work, path, env={"PERF_BUILDID_DIR": str(work / "cache")})
    cached.stacks().assert_whole("_start", "main", "recurse")
    for source in (path, unfinished):
        recording = imported(work, source)
        assert recording.stacks().having("recurse").total == 0
        assert f"{built} are missing" in recording.notes()


def test_records_are_put_in_order(work):
    data = PerfData().event()
    data.sample(7 * MS, 11, 0x1010).sample(9 * MS, 11, 0x1010).sample(5 * MS, 10, 0x1020)
    data.exec(8 * MS, 11, "second").map(8 * MS, 11, 0x1000, "/gone/second")
    data.exec(MS, 10, "first").map(2 * MS, 10, 0x1000, "/gone/first").fork(6 * MS, 11, 10)
    assert imported(work, data.data).stacks("--threads").counts == {
        ("first (pid 10)", "first (tid 10)", "(truncated)", "first+0x20"): 1,
        ("first (pid 11)", "first (tid 11)", "(truncated)", "first+0x10"): 1,
        ("second (pid 11)", "second (tid 11)", "(truncated)", "second+0x10"): 1,
    }


def test_samples_without_times_follow_each_other(program, work):
    path = perf_record(work, [program("two_processes.c", "-g")], "--no-timestamp")
    recording = imported(work, path)
    report = recording.report()
    assert report["duration_ns"] == report["samples"] * report["period_ns"] > 0
    assert "no times" in recording.notes()


def test_a_chain_that_the_kernel_frames_have_filled_is_truncated(work):
    require_root()
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=5000"]
    report = imported(work, perf_record(work, command, "--call-graph", "fp,2")).report()
    assert report["stacks"]["truncated"] > 0.9 * report["samples"]


def test_a_living_process_with_the_same_pid_is_ignored(work):
    with open("/proc/self/maps") as maps:
        code = next(int(line.split("-")[0], 16) for line in maps if " r-xp " in line)
    data = PerfData().event().sample(MS, os.getpid(), code + 16, code + 32)
    (frames,) = imported(work, data.data).stacks("--threads").counts
    assert frames[0].startswith("(unknown) ") and frames[2:] == ("(truncated)", "[anonymous]")


def test_periods_become_weights_on_both_kinds_of_core(work):
    data = PerfData()
    for id in (1, 2):
        data.event(perf_format.HARDWARE, id << 32 | perf_format.CYCLES, id, rate=500)
    data.map(1, 10, 0x1000, "/gone/a")
    for i in range(50):
        data.sample(i * MS + 2, 10, 0x1001, period=1000, id=1)
        data.sample(i * MS + 3, 10, 0x1002, period=9000, id=2)
    recording = imported(work, data.data)
    assert recording.report()["period_ns"] == 2 * MS
    assert recording.stacks().total == 100
    assert recording.stacks().having("a+0x1").total == 10


def test_lost_records_count_once(work):
    data = PerfData().event().sample(MS, 10, 0x1000)
    data.side_band(perf_format.LOST, 2 * MS, 10, struct.pack("<QQ", 1, 7))
    data.side_band(perf_format.LOST_SAMPLES, 0, 0, struct.pack("<Q", 9))
    recording = imported(work, data.data)
    assert recording.report()["lost"] == 9 and "lost records" in recording.notes()


@pytest.mark.parametrize(
    "data, name",
    [
        (b"2ELIFREP" + bytes(100), "big-endian"),
        (b"PERFFILE" + bytes(100), "version 1"),
        (PerfData().event().feature(6, "aarch64").data, "aarch64"),
        (PerfData().event().feature(19, "").data, "perf stat"),
        (PerfData().event().feature(24, "").data, "--threads"),
        (PerfData().event().add(perf_format.AUXTRACE_INFO).data, "hardware trace"),
        (PerfData().event().add(22).data, "deferred"),
        (
            PerfData()
            .event(fields=perf_format.FIELDS | perf_format.BRANCH_STACK, branches=1 << 11)
            .sample(1, 1, 1)
            .data,
            "lbr",
        ),
        (PerfData().event().data, "no samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_are_refused_by_name(work, data, name):
    assert name in refusal(work, data)
