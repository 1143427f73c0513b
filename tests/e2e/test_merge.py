"""Several recordings as one input, and ranges by the clock."""

import datetime

import pytest

import recording_format
from recording_format import MS
from support import Recording, Stacks, cairn

BERLIN = {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def make(folder, start, function, **options):
    """Ten seconds with a sample of weight 1000 at the end of each, named as the agent does."""
    time = datetime.datetime.fromisoformat(f"{start}+00:00")
    made = recording_format.Recording(start_unix_ns=int(time.timestamp()) * 10**9, **options)
    for _ in range(10):
        made.sample(["main", function], 1000)
    return made.save(folder / f"agent-{time:%Y%m%dT%H%M%S}.000Z-10000ms.cairn")


def leaves(*arguments):
    text = cairn("export", "--format", "collapsed", *arguments, env=BERLIN).stdout
    return {frames[-1]: count // 1000 for frames, count in Stacks.parse(text).counts.items()}


@pytest.fixture
def nights(work):
    """All are at the same addresses in a module of the same name."""
    make(work, "2026-07-01T01:12:10", "first_night")
    make(work, "2026-07-01T21:59:55", "midnight")
    make(work, "2026-07-02T01:12:10", "second_night")
    make(work, "2026-07-02T01:14:00", "later").rename(work / "by-hand.cairn")
    return work


@pytest.mark.parametrize(
    "options,expected",
    [
        ("", {"first_night": 10, "midnight": 10, "second_night": 10, "later": 10}),
        ("--from 03:12 --to 03:13", {"second_night": 10}),
        ("--from 01:12Z --to 02:12:13.5+01:00", {"second_night": 3}),
        ("--from 01:12UTC --to 01:12:13.5UTC", {"second_night": 3}),
        ("--from 23:59:58 --to 00:00:02", {"midnight": 4}),
        ("--from 2026-07-01T03:12 --to 03:13", {"first_night": 10}),
        ("--from 03:00 --to 2026-07-01T04:00", {"first_night": 10}),
        ("--to 2026-07-02", {"first_night": 10, "midnight": 4}),
        ("--from 03:13", {"later": 10}),
        ("--from 2.5 --to 1h", {"first_night": 8}),
        ("--from 24h --to 86402.5", {"second_night": 2}),
    ],
)
def test_ranges(nights, options, expected):
    assert leaves(nights, *options.split()) == expected


def test_the_output_says_which_time_it_shows(nights):
    options = [nights, "--from", "03:12:12", "--to", "03:12:14.5", "--function", "s*"]
    said = "--from 2026-07-02T03:12:12+0200 --to 2026-07-02T03:12:14.5+0200 --function 's*'"
    assert f"\nFiltered by {said}\n" in cairn("report", *options, env=BERLIN).stdout
    assert said in cairn("report", "--json", *options, env=BERLIN).stdout
    assert "Filtered" not in cairn("report", nights).stdout
    for name in ("out.json", "out.pb"):
        cairn("export", *options, "-o", nights / name, env=BERLIN)
        assert said.encode() in (nights / name).read_bytes()


def test_only_the_files_in_the_range_are_read(nights):
    (first,) = nights.glob("agent-20260701T01*")
    first.write_text("spoilt")
    assert not cairn("report", nights, "--from", "03:12", env=BERLIN).stderr
    assert "leaving it out" in cairn("report", nights).stderr
    assert "not a Cairn recording" in cairn("report", *nights.iterdir(), status=1).stderr


def test_a_range_without_recordings_says_where_they_are(nights):
    said = cairn("report", nights, "--from", "12:00", "--to", "12:01", env=BERLIN, status=1).stderr
    assert "2026-07-01T03:12:10+0200" in said and "2026-07-02T03:14:10+0200" in said


def test_a_file_counts_once_and_is_not_overwritten(nights):
    path = nights / "by-hand.cairn"
    assert leaves(path, nights, path, "--from", "03:13") == {"later": 10}
    said = cairn("export", nights, "--format", "collapsed", "-o", path, status=1).stderr
    assert "the recording itself" in said


def test_times_add_up_across_rates_but_not_across_modes(work):
    make(work, "2026-07-01T01:00:00", "slow", period_ns=52631579)
    make(work, "2026-07-01T02:00:00", "fast")
    merged = Recording(work)
    assert merged.report()["period_ns"] == MS and "different rates" in merged.notes()
    assert merged.seconds("slow") == pytest.approx(526.31579, abs=0.001)
    assert merged.seconds("fast") == 10
    make(work, "2026-07-01T03:00:00", "waiting", is_wall=True)
    assert "--mode wall" in cairn("report", work, status=1).stderr


def test_another_rate_favours_no_function(work):
    turns = recording_format.Recording(period_ns=3 * MS)
    for name in ["a", "b"] * 100:
        turns.sample(["main", name])
    turns.save(work / "turns.cairn")
    make(work, "2026-07-01T02:00:00", "other", period_ns=2 * MS)
    counts = Recording(work).stacks().counts
    assert counts["main", "a"] == counts["main", "b"] == 150


def test_a_real_recording_merges_with_its_copy(two_processes, work):
    (work / "copy.cairn").write_bytes(two_processes.path.read_bytes())
    once = two_processes.stacks().counts
    assert two_processes.stacks(work / "copy.cairn").counts == once + once
