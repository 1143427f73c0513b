"""Markers, counters, tags and threads of the files that libcairn saves."""

import math
from itertools import accumulate

import pytest

import firefox_profile
from live_format import (
    BYTES,
    DECIMAL,
    FINISH,
    INTEGER,
    INTERVAL,
    PERCENTAGE,
    PID,
    START,
    TEXT,
    Label,
    LiveFile,
)
from recording_format import MS
from support import Recording, cairn

MAIN, SERVE, IDLE = Label("main"), Label("serve", category="Network"), Label("idle")


def saved(file, work):
    return Recording(file.save(work / "live.cairn"))


def exported(recording, work, *options):
    return firefox_profile.load(recording.export(work / "profile.json", *options))


@pytest.fixture
def server(work):
    file = LiveFile()
    file.thread(0, 11, "logger")
    file.sample(1, [MAIN, SERVE], 6, tag="search")
    file.sample(50, [MAIN, SERVE], 3, tag="login")
    file.sample(90, [MAIN, IDLE])
    for i in range(1, 101):
        file.marker(i, "request", INTERVAL, duration=i / 100, text=f"GET /{i}")
    fields = [("size", BYTES, 4096), ("hit", PERCENTAGE, 0.25), ("path", TEXT, "/tmp/log")]
    flush = {"category": "Disk", "schema": "io", "fields": fields}
    file.marker(40, "flush", tid=11, stack=[MAIN, Label("write")], stack_tid=PID, **flush)
    for time, value in [(10, 1000), (20, 5000), (30, 3000)]:
        file.counter(time, "heap", value, "bytes")
    return saved(file, work)


def test_the_report_lists_markers_with_percentiles(server):
    request, flush = server.report()["markers"]
    assert request == {
        "name": "request",
        "count": 100,
        "intervals": 100,
        "unmatched": 0,
        "total_ns": 50.5 * MS,
        "min_ns": 10_000,
        "p50_ns": 500_000,
        "p90_ns": 900_000,
        "p99_ns": 990_000,
        "max_ns": 1_000_000,
    }
    assert (flush["name"], flush["count"], flush["p50_ns"]) == ("flush", 1, None)

    rows = [" ".join(line.split()) for line in cairn("report", server.path).stdout.splitlines()]
    assert "100 50.5 ms 500 us 900 us 990 us 1.00 ms request" in rows
    assert "1 - - - - - flush" in rows
    assert "3 1000 5000 3000 heap bytes" in rows


def test_the_markers_view_has_all_names(work):
    file = LiveFile()
    for i in range(25):
        file.marker(i, f"event-{i}")
    path = saved(file, work).path
    brief = cairn("report", path).stdout
    assert brief.count("event-") == 10 and "15 more; --markers" in brief
    assert cairn("report", "--markers", path).stdout.count("event-") == 25
    assert "no markers" in cairn("report", "--markers", saved(LiveFile(), work).path).stdout


@pytest.mark.parametrize(
    "options, markers, readings",
    [
        (("--thread", "logger"), {"flush": 1}, [3]),
        (("--function", "write"), {"flush": 1}, [3]),
        (("--from", "20.1ms", "--to", "31ms"), {"request": 11}, [1]),
        (("--process", "another"), {}, []),
    ],
)
def test_filters_apply_to_markers_and_counters(server, work, options, markers, readings):
    report = server.report(*options)
    assert {row["name"]: row["count"] for row in report["markers"]} == markers
    assert [row["count"] for row in report["counters"]] == readings
    profile = exported(server, work, *options)
    assert len(firefox_profile.markers_of(profile)) == sum(markers.values())
    assert len(profile["counters"]) == len(readings)


def test_tags_filter_and_group(server):
    assert server.stacks("--tag", "s*").counts == {("main", "serve"): 6}
    assert server.stacks("--tag", "").counts == {("main", "idle"): 1}
    groups = [
        (tag["name"], tag["samples"], tag["functions"][0]["name"], tag["functions"][0]["self"])
        for tag in server.report("--by-tag")["tags"]
    ]
    assert groups == [("search", 6, "serve", 6), ("login", 3, "serve", 3), (None, 1, "idle", 1)]
    text = cairn("report", "--by-tag", "--tree", server.path).stdout
    assert text.index("Tag search: 6 samples, 60.0%") < text.index("No tag") < text.index("idle")


def test_the_firefox_client_shows_a_stack_fields_and_a_counter(server, work):
    profile = exported(server, work)
    (counter,) = profile["counters"]
    assert list(accumulate(counter["samples"]["count"]))[1:] == [1000, 5000, 3000]
    logger = f"t-{[thread['name'] for thread in profile['threads']].index('logger')}"

    with firefox_profile.client(work / "profile.json") as query:
        assert firefox_profile.marker_stacks(query, logger) == [("flush", ("main", "write"))]
        (flush,) = query("thread", "markers", "--thread", logger, "--list")["flatMarkers"]
        (heap,) = query("counter", "list")["counters"]
    assert flush["category"] == "Disk"
    assert flush["label"] == "size: 4,096B, hit: 25%, path: /tmp/log"
    assert (heap["label"], heap["unit"]) == ("heap", "bytes")
    assert (min(heap["graph"]), max(heap["graph"]), heap["graph"][-1]) == (0, 5000, 3000)


def test_starts_and_ends_pair_by_thread_and_name(work):
    file = LiveFile()
    file.marker(1, "job", FINISH)
    file.marker(2, "job", START, text="outer", fields=[("id", INTEGER, 7)])
    file.marker(3, "job", START, text="inner")
    file.marker(4, "job", FINISH, tid=11)
    file.marker(5, "job", FINISH)
    file.marker(8, "job", FINISH, text="done", fields=[("rows", INTEGER, -1)])
    file.marker(8, "job", START)
    recording = saved(file, work)

    (job,) = recording.report()["markers"]
    assert (job["count"], job["unmatched"], job["min_ns"], job["max_ns"]) == (5, 3, 2 * MS, 6 * MS)
    markers = firefox_profile.markers_of(exported(recording, work))
    spans = {(marker["startTime"], marker["endTime"]): marker for marker in markers}
    phases = {span: marker["phase"] for span, marker in spans.items()}
    assert phases == {(None, 1): 3, (2, 8): 1, (3, 5): 1, (None, 4): 3, (8, None): 2}
    assert {"text": "outer; done", "id": 7, "rows": -1}.items() <= spans[2, 8]["data"].items()


def test_an_interval_may_begin_before_the_recording(work):
    file = LiveFile()
    file.marker(-30, "slow", INTERVAL, duration=40)
    profile = exported(saved(file, work), work)
    (marker,) = firefox_profile.markers_of(profile)
    assert (marker["startTime"], marker["endTime"]) == (-30, 10)
    assert profile["meta"]["profilingStartTime"] < -30 and profile["meta"]["profilingEndTime"] > 10


def test_fields_cannot_overwrite_what_the_viewer_needs(work):
    keys = ["type", "cause", "text", "a.b}", "a.b}", ""]
    fields = [(key, INTEGER, i) for i, key in enumerate(keys)] + [("nan", DECIMAL, math.nan)]
    file = LiveFile()
    file.marker(1, "odd\x1b\udcff", text="kept", schema="Network", fields=fields, stack=[MAIN])
    profile = exported(saved(file, work), work)
    (marker,) = firefox_profile.markers_of(profile)
    data = marker["data"]
    assert marker["name"] == "odd\\x1b\\xff"
    assert firefox_profile.stack_names(profile, data.pop("cause")["stack"]) == ("main",)
    assert data.pop("type") != "Network"
    assert list(data.values()) == ["kept", *range(len(keys)), None]


def test_a_category_has_the_same_colour_in_every_profile(server, work):
    def colours(recording):
        categories = exported(recording, work)["meta"]["categories"]
        return {category["name"]: category["color"] for category in categories}

    first = colours(server)
    file = LiveFile()
    file.marker(0, "flush", category="Disk")
    for i in range(300):
        file.marker(1, "event", category=f"category {i}")
    second = colours(saved(file, work))
    assert first["Disk"] == second["Disk"] != "grey" and "Network" in first
    assert len(second) < 256


def test_a_counter_needs_no_samples(work):
    file = LiveFile()
    file.counter(5, "queue", -2, tid=12)
    (counter,) = exported(saved(file, work), work)["counters"]
    assert (counter["pid"], counter["samples"]["count"]) == (str(PID), [0, -2])


def test_a_reused_tid_is_another_thread(work):
    file = LiveFile()
    file.thread(1, 11, "unnamed yet")
    file.sample(2, [SERVE], 2, tid=11)
    file.thread(3, 11, "first", has_ended=True)
    file.sample(4, [IDLE], 3, tid=11)
    file.thread(9, 11, "second")
    recording = saved(file, work)
    threads = [(row["tid"], row["name"], row["samples"]) for row in recording.report()["threads"]]
    assert threads == [(11, "first", 2), (11, "second", 3)]
    assert [thread["tid"] for thread in exported(recording, work)["threads"]] == [11, "11.1"]
