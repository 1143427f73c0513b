"""--mode wall: time off the processor is charged to the stack that waited."""

import functools
import json
import os
import shutil
import signal

import pytest

import firefox_profile
from conftest import scratch_folder
from support import (
    ALL_ENGINES,
    PROGRAMS,
    Recording,
    about,
    cairn,
    record,
    record_command,
    require_engine,
    started,
    wait_until,
)

WALL = ["--mode", "wall"]
WAITING = "(waiting)"


def true_seconds(recording):
    words = recording.result.stdout.split()[:-2]
    return dict(zip(words[::2], map(float, words[1::2])))


def assert_true_times(recording):
    """On a busy machine the signal engine comes too late for some waits, and says so."""
    stacks, period_s = recording.stacks(), recording.report()["period_ns"] / 1e9
    missed = stacks.where(lambda frames: frames[0] in ("(unseen wait)_[k]", "(preempted)_[k]"))
    assert missed.total < 0.4 * stacks.total
    for name, seconds in true_seconds(recording).items():
        seen = stacks.having(name).total * period_s
        nearest = min(max(seconds, seen), seen + missed.total * period_s)
        assert nearest == about(seconds), stacks.counts.most_common(9)


@pytest.fixture(scope="module")
def phases_of(program):
    with scratch_folder() as folder:
        command = [program("waiting.c"), "phases"]
        yield functools.cache(lambda engine: record(folder, command, engine, WALL, engine))


@pytest.fixture
def phases(phases_of):
    return phases_of("signal")


@pytest.mark.parametrize("engine", ALL_ENGINES, indirect=True)
def test_each_wait_has_its_time_and_its_stack(phases_of, engine):
    recording = phases_of(engine)
    assert_true_times(recording)
    stacks = recording.stacks()
    for name in ("sleeping", "polling"):
        stacks.assert_whole("_start", "main", "phases", name)
        assert stacks.having(name).share(WAITING) > 0.95
    assert recording.stacks("--state", "running").share("computing") > 0.5
    assert "s running and" in recording.result.stderr


def test_the_kernel_stack_is_the_waits_own(phases_of):
    require_engine("bpf")
    waits = phases_of("bpf").stacks("--state", "waiting")
    assert waits.having("sleeping").share("hrtimer_nanosleep_[k]") > 0.9
    ours = waits.where(lambda frames: any("bpf_" in name or "trace" in name for name in frames))
    assert not ours.counts


def test_waits_shorter_than_a_period_add_up(work, program, engine):
    assert_true_times(
        record(work, [program("waiting.c"), "brief_waits"], engine, [*WALL, "-r", "500"])
    )


def test_time_in_the_run_queue_is_waiting(work, program, engine):
    recording = record(work, [program("waiting.c"), "crowd"], engine, WALL)
    assert_true_times(recording)
    assert recording.stacks().having("computing").share(WAITING) > 0.55


def test_frames_that_go_by_the_frame_pointer(work, program, engine):
    command = [program("waiting.c", "-fno-omit-frame-pointer"), "stale_frames"]
    recording = record(work, command, engine, WALL)
    waits = recording.stacks().having("over_stale_frames")
    waits.assert_whole("_start", "main", "stale_frames", "over_stale_frames", least=100)
    assert not waits.having("leaving_addresses").total
    assert recording.report("--function", "over_stale_frames")["trust"]["scan"] == 0


def test_a_switch_is_not_counted_as_both_running_and_waiting(work, program):
    recording = record(work, [program("waiting.c"), "rally"], "signal", WALL)
    stacks = recording.stacks().where(lambda frames: frames[0] != "(process start-up)_[k]")
    both = true_seconds(recording)["both"]
    before_and_after = recording.report()["duration_ns"] / 1e9 - both / 2
    assert 0.5 * both < stacks.total / 1000 < 1.04 * both + before_and_after


def test_a_parent_that_waits_in_vfork(work, program):
    recording = record(work, [program("waiting.c"), "in_vfork"], "signal", WALL)
    recording.stacks().assert_whole("_start", "main", "in_vfork", least=50)
    assert recording.report("--function", "in_vfork")["trust"]["scan"] == 0


@pytest.mark.parametrize("engine", ALL_ENGINES, indirect=True)
def test_a_thread_that_is_renamed_in_its_sleep(work, program, engine):
    recording = record(work, [program("waiting.c"), "renames_a_sleeper"], engine, WALL)
    assert "renamed" in [thread["name"] for thread in recording.report()["threads"]]


def idlers(path):
    result = cairn("report", "--json", "--function", "idling", path, status=None)
    return [] if result.returncode else json.loads(result.stdout)["threads"]


def test_open_waits_survive_the_recorder(work, program, engine):
    path = work / "killed.cairn"
    line = [*record_command(work, engine), *WALL, "-o", path, "--", program("waiting.c")]
    with started([*line, "idle", "50"]) as process:
        wait_until(lambda: len(idlers(path)) == 50)
        os.kill(process.pid, signal.SIGKILL)
    assert {thread["name"] for thread in idlers(path)} == {"idler"}
    Recording(path).stacks().assert_whole("start_thread", "idling")


@pytest.mark.parametrize("engine", ["bpf", "ptrace"], indirect=True)
def test_threads_that_sleep_through_an_attach(work, program, engine):
    path = work / "attached.cairn"
    with started([program("waiting.c"), "idle", "5"]) as target:
        pid = target.stdout.readline().strip()
        cairn("record", "--engine", engine, *WALL, "-d", "0.5", "-o", path, "-p", pid)
        target.stdin.close()
        assert target.wait() == 0
    recording = Recording(path)
    assert len(idlers(path)) == 5
    assert recording.seconds("idling") > 5 * 0.3
    recording.stacks().assert_whole("start_thread", "idling")


def test_threads_whose_listing_takes_long_are_seen(work, program):
    path = work / "attached.cairn"
    with started([program("waiting.c"), "idle", "2000"]) as target:
        pid = target.stdout.readline().strip()
        cairn("record", "--engine", "ptrace", *WALL, "-d", "0.3", "-o", path, "-p", pid)
    assert len(idlers(path)) == 2000


@pytest.mark.parametrize(
    "interpreter, script, prefix",
    [
        ("/usr/bin/python3", "python/waiting.py", ""),
        ("/usr/bin/ruby", "ruby/waiting.rb", "Object#"),
    ],
)
def test_waiting_threads_show_their_script_frames(work, engine, interpreter, script, prefix):
    if not os.path.exists(interpreter):
        pytest.skip(f"{interpreter} is missing: run scripts/install-packages")
    recording = record(work, [interpreter, shutil.copy(PROGRAMS / script, work)], engine, WALL)
    waits = recording.stacks("--state", "waiting", "--script")
    for name, least in (("napping", 300), ("locked_out", 300), ("competing", 100)):
        assert waits.having(prefix + name).total >= least, waits.counts.most_common(9)


def test_polling_serves_where_perf_events_are_forbidden(work, program):
    under = [program("sandbox.c"), "around", "refuse"]
    recording = record(work, [program("waiting.c"), "phases"], "signal", WALL, under=under)
    for name in ("sleeping", "polling"):
        assert recording.seconds("main", name, WAITING) == about(true_seconds(recording)[name])
    assert "polling" in recording.notes()


def test_reports_tell_the_states_apart(phases):
    report = phases.report("--tree")
    assert report["mode"] == "wall"
    assert report["running"] == phases.report("--state", "running")["samples"] > 0
    assert report["waiting"] == phases.report("--state", "waiting")["samples"]
    assert report["waiting"] == sum(thread["waiting"] for thread in report["threads"])
    assert report["waiting"] == sum(row["self_waiting"] for row in report["functions"])
    waited = phases.stacks().having("phases", WAITING).total
    for rows in (report["functions"], report["tree"]):
        assert [row["total_waiting"] for row in rows if row["name"] == "phases"] == [waited]
    for view in ([], ["--tree"], ["--invert"]):
        assert "Waits  Function" in cairn("report", *view, phases.path).stdout
    assert "use running or waiting" in cairn("report", "--state", "x", status=2).stderr


def test_asking_for_waits_that_were_not_recorded(two_processes):
    assert "--mode wall" in cairn("report", "--state", "waiting", two_processes.path).stderr


def range_within_a_sleep(phases):
    """40 ms out of 120. Where the sleeps are depends on how long the start has taken."""
    for start_ms in range(0, phases.report()["duration_ns"] // 10**6, 20):
        start, end = str(start_ms / 1000), str((start_ms + 40) / 1000)
        if phases.report("--function", "sleeping", "--from", start, "--to", end)["waiting"] >= 38:
            return start, end
    pytest.fail("no range is filled by a sleep")


def test_a_range_of_time_cuts_waits(phases):
    start, end = range_within_a_sleep(phases)
    ranges = [["--to", start], ["--from", start, "--to", end], ["--from", end]]
    parts = [phases.report("--function", "phases", *words)["samples"] for words in ranges]
    assert sum(parts) == phases.report("--function", "phases")["samples"]
    assert parts[1] < 60


def test_stackprof_has_waits_under_a_root_of_their_own(phases):
    data = json.loads(cairn("export", "--format", "stackprof", phases.path).stdout)
    (root,) = (frame for frame in data["frames"].values() if frame["name"] == WAITING)
    assert data["mode"] == "wall"
    assert root["total_samples"] == sum(root["edges"].values()) == phases.report()["waiting"]


def test_the_firefox_client_tells_the_states_apart(phases, work):
    path, report = work / "wall.json", phases.report()
    cairn("export", "--format", "firefox", "-o", path, phases.path)
    samples = firefox_profile.load(path)["threads"][0]["samples"]
    assert sum(samples["threadCPUDelta"]) * 1000 == report["running"] * report["period_ns"]
    with firefox_profile.client(path) as query:

        def waiting():
            breakdown = query("thread", "samples", "--thread", "t-0")["categoryBreakdown"]
            return sum(
                row["samples"] for row in breakdown["categories"] if row["name"] == "Waiting"
            )

        assert waiting() == report["waiting"]
        query("zoom", "push", ",".join(range_within_a_sleep(phases)))
        assert 20 < waiting() < 60
