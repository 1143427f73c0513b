"""Recordings that are old, moved, cut off, damaged or hostile."""

import gzip
import resource
import struct
import subprocess

import pytest

import firefox_profile
import recording_format
from support import (
    Recording,
    cairn,
    compile_program,
    environment,
    record,
    record_command,
    wait_until,
)


def chunk_starts(data):
    starts = [len(recording_format.HEADER)]
    while starts[-1] < len(data):
        starts.append(starts[-1] + 32 + struct.unpack_from("<I", data, starts[-1] + 20)[0])
    return starts[:-1]


def test_a_file_written_from_the_documentation_opens(work):
    path = recording_format.mixed_quality(work / "version1.cairn")
    assert cairn("report", path).stderr == ""
    assert Recording(path).stacks().counts == {
        ("main", "sort"): 60,
        ("main", "by_hand"): 30,
        ("(truncated)", "descend", "sort"): 7,
        ("(broken)", "stuck", "sort"): 3,
    }


def test_a_recording_needs_no_other_file(work):
    program = compile_program(work, "two_processes.c")
    recording = record(work, [program])
    program.unlink()
    recording.stacks().assert_chain("main", "recurse")


def test_a_killed_recorder_leaves_samples_that_get_their_names(work):
    path = work / "killed.cairn"
    command = [
        *record_command(work, "signal"),
        "-o",
        path,
        "--",
        compile_program(work, "endless.c"),
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment()) as recorder:
        wait_until(lambda: " work " in cairn("report", path, status=None).stdout)
        recorder.kill()

    assert "cut off" in cairn("report", path).stderr
    Recording(path).stacks().assert_chain("main", "work", least=1)


def test_lost_symbols_are_found_again(two_processes, work):
    data = bytearray(two_processes.path.read_bytes())
    *_, symbols, end = chunk_starts(data)
    data[(symbols + end) // 2] ^= 0xFF
    damaged = Recording(work / "damaged.cairn")
    damaged.path.write_bytes(data)
    assert "damaged" in cairn("report", damaged.path).stderr
    assert damaged.stacks().counts == two_processes.stacks().counts


def test_any_chunk_may_be_lost(two_processes, work):
    data, whole = two_processes.path.read_bytes(), two_processes.report()["samples"]
    damaged = Recording(work / "damaged.cairn")
    for start in chunk_starts(data):
        for changed in (data[: start + 33], data[:start] + bytes(33) + data[start + 33 :]):
            damaged.path.write_bytes(changed)
            result = cairn("export", damaged.path, "-o", work / "out.json")
            assert result.stderr.startswith("cairn: warning: ")
            stacks = firefox_profile.stacks_of(firefox_profile.load(work / "out.json"))
            assert sum(stacks.values()) == damaged.report()["samples"] <= whole


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "empty"),
        (b"\x89CAIRN", "cut off"),
        (b"PERFILE2" + bytes(100), "perf.data"),
        (gzip.compress(b"{}"), "gzip"),
        (b"main;work 1\n", "not a Cairn recording"),
        (b"\x89CAIRN\r\n\x02\0\0\0", "newer Cairn"),
        (recording_format.HEADER + recording_format.chunk(b"x", 1, 2**32 - 1), "limits"),
    ],
    ids=["empty", "cut", "perf", "gzip", "text", "newer", "huge"],
)
def test_other_files_are_refused_in_one_line(work, content, cause):
    path = work / "other"
    path.write_bytes(content)
    for command in (["report"], ["export", "--format", "collapsed"]):
        result = cairn(*command, path, status=1)
        assert result.stdout == "" and result.stderr.count("\n") == 1
        assert str(path) in result.stderr and cause in result.stderr


def test_an_endless_file_is_refused_in_little_memory():
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28))

    result = cairn("report", "/dev/zero", status=1, preexec_fn=limit_memory)
    assert "not a Cairn recording" in result.stderr
