"""Input beyond docs/limits.md is refused in one line, in little memory and little time."""

import gzip
import os
import struct

import pytest

import recording_format
from perf_format import PerfData, text
from support import CAIRN, run

MIB = 2**20
CAPPED = ["prlimit", f"--as={384 * MIB}", "--cpu=10", "--core=0"]
PERF_BUILD_ID, PERF_COMPRESSED = 67, 81


def zstd_runs(count, claimed_size=None):
    """The start of a zstd frame. Each of its blocks has 4 bytes, and stands for 128 KiB."""
    header = b"\xc0\x38" + struct.pack("<Q", claimed_size) if claimed_size else b"\x00\x38"
    return b"\x28\xb5\x2f\xfd" + header + (struct.pack("<I", 2**17 << 3 | 2)[:3] + b"\0") * count


def assert_refused(command, *causes):
    result = run([*CAPPED, *command], status=1)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert all(cause in result.stderr for cause in causes), result.stderr


def packed_collapsed():
    return gzip.compress(b"main;work 1\n" * MIB) * 40


def packed_perf():
    return PerfData().event().add(PERF_COMPRESSED, zstd_runs(16000)).data


@pytest.mark.parametrize(
    "make, remedy", [(packed_collapsed, "without gzip"), (packed_perf, "perf inject")]
)
def test_a_packed_file_that_is_too_large(work, make, remedy):
    path, output = work / "packed", work / "out.cairn"
    command = [CAIRN, "import", path, "-o", output]
    path.write_bytes(make())
    assert_refused(command, "more than the 128 MiB", remedy)

    os.truncate(path, 4096 * MIB if make is packed_collapsed else 128 * MIB)  # by a hole
    assert_refused(command, "would unpack to about", remedy)
    assert not output.exists()


@pytest.mark.parametrize("records_size", [2**32 - 1, 4 * MIB, 64])
def test_a_chunk_that_claims_terabytes(work, records_size):
    frame = zstd_runs(1, claimed_size=2**42)
    path = work / "huge.cairn"
    path.write_bytes(recording_format.HEADER + recording_format.chunk(frame, 1, records_size))
    if records_size <= 64 * len(frame):  # Only the frame lies, so the chunk is merely damaged.
        assert "damaged" in run([*CAPPED, CAIRN, "report", path]).stderr
    else:
        assert_refused([CAIRN, "report", path], "within the limits")


@pytest.mark.parametrize(
    "command, start",
    [("report", recording_format.HEADER), ("import", PerfData().event().data)],
    ids=["report", "import"],
)
def test_a_pipe_that_never_ends(work, command, start):
    (work / "start").write_bytes(start)
    script = f'cd "$1" && cat start /dev/zero 2>&- | "$0" {command} -'
    assert_refused(["sh", "-c", script, CAIRN, work], "more than the 128 MiB")


def perf_file(work, records):
    """`records` are streams, of which it takes all but the header."""
    whole = PerfData().event().exec(1, 5, "app")
    whole.data += b"".join(stream.data[16:] for stream in records)
    (work / "perf.data").write_bytes(whole.sample(9, 5, 0x1010).data)
    return [CAIRN, "import", work / "perf.data", "-o", work / "out.cairn"]


def test_forks_that_multiply_mappings(work):
    mappings = [PerfData().map(2, 5, 0x2000 * i, "//anon") for i in range(1, 10000)]
    forks = [PerfData().fork(3, 10 + i, 5) for i in range(10000)]
    assert_refused(perf_file(work, mappings + forks), "too many mappings", "fewer processes")


def test_many_mappings_in_descending_order_take_little_time(work):
    mappings = [PerfData().map(2, 5, 0x2000 * i, "//anon") for i in range(250000, 0, -1)]
    run([*CAPPED, *perf_file(work, mappings)])


def test_many_build_ids_of_one_path_take_little_time(work):
    build_id = PerfData().add(PERF_BUILD_ID, bytes(4) + b"x" * 24 + text("/absent"))
    run([*CAPPED, *perf_file(work, [build_id] * 300000)])


def test_a_stack_that_is_too_deep(work):
    path, command = work / "deep.folded", [CAIRN, "import", "-o", work / "out.cairn"]
    path.write_text("f;" * 65536 + " 1\n")
    run([*CAPPED, *command, path])
    path.write_text("f;" * 65537 + " 1\n")
    assert_refused([*command, path], "line 1", "more than 65536 frames")


def test_a_backtrace_that_never_ends():
    assert_refused([CAIRN, "backtrace", "/dev/zero"], "not a Cairn backtrace")
