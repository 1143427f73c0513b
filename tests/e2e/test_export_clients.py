"""pprof and speedscope, as their own clients read them."""

import contextlib
import functools
import http.server
import json
import re
import shutil
import threading
import urllib.parse
from collections import Counter

import pytest

import recording_format
from support import TOOLS, Recording, Stacks, cairn, record, run, wait_until

SPEEDSCOPE = TOOLS / "node_modules" / "speedscope" / "dist" / "release"


def totals_of(report):
    totals = Counter()
    for row in report["functions"]:
        totals[row["name"], "self"] += row["self"]
        totals[row["name"], "total"] += row["total"]
    return +totals


def pprof(path, *options):
    if not shutil.which("go"):
        pytest.skip("this needs go")
    command = ["go", "tool", "pprof", "-nodefraction=0", *options, path]
    result = run(command, env={"CGO_ENABLED": "0", "GOTOOLCHAIN": "local"})
    return result.stdout


def pprof_totals(path, *options):
    totals = Counter()
    text = pprof(path, "-top", "-sample_index=samples", *options)
    for own, total, name in re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", text, re.M):
        name = re.sub(r" \((partial-)?inline\)$", "", name)
        totals[name, "self"] += int(own)
        totals[name, "total"] += int(total)
    return +totals


def test_pprof_finds_the_same_totals(two_processes, work):
    path = two_processes.export(work / "a.pb.gz")
    report = two_processes.report()
    assert pprof_totals(path) == totals_of(report)
    top = pprof(path, "-top", "-unit=ns")
    assert f"of {report['samples'] * report['period_ns']}ns total" in top
    assert "inlined_work (inline)" in top

    for thread in report["threads"]:
        expected = totals_of(two_processes.report("--thread", thread["tid"]))
        assert pprof_totals(path, f"-tagfocus=tid={thread['tid']}") == expected
    child = totals_of(two_processes.report("--thread", "child"))
    assert pprof_totals(path, "-tagfocus=thread=^child$") == child


def test_pprof_finds_the_program_and_its_lines(two_processes, work):
    path = two_processes.export(work / "a.pb")
    notes = run(["readelf", "-n", two_processes.path.parent / "two_processes"]).stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    assert f"File: two_processes\nBuild ID: {build_id}\n" in pprof(path, "-top")

    lines = pprof(path, "-list=^inlined_work$", "-sample_index=samples")
    samples = two_processes.stacks().having("inlined_work").total
    assert re.search(rf"\. +{samples} +\d+: +burn\(0\.15\);", lines)


def test_pprof_measures_the_load_against_the_chosen_range(work):
    made = recording_format.Recording()
    for _ in range(1000):
        made.sample(["main"])
    options = ["--from", "200ms", "--to", "300ms", "-o", work / "a.pb"]
    cairn("export", made.save(work / "a.cairn"), *options)
    assert "Duration: 100ms, Total samples = 100ms" in pprof(work / "a.pb", "-top")


def test_pprof_shows_what_is_missing(work):
    recording = Recording(recording_format.mixed_quality(work / "mixed.cairn"))
    path = recording.export(work / "a.pb.gz")
    totals = pprof_totals(path)
    assert (totals["(truncated)", "total"], totals["(broken)", "total"]) == (7, 3)
    assert pprof(path, "-comments") == "Lost samples: 5\nProcess 11 could not be followed.\n"


def test_pprof_has_tags_and_leaves_names_alone(work):
    recording = recording_format.Recording()
    name = "ns::Box<int>::operator()"
    recording.sample(["main", name], 5, tag="checkout")
    recording.sample(["main", name], 2)
    path = Recording(recording.save(work / "tags.cairn")).export(work / "a.pb.gz")
    assert pprof_totals(path)[name, "self"] == 7
    assert pprof_totals(path, "-tagfocus=tag=checkout")[name, "self"] == 5


def test_both_formats_tell_running_from_waiting(work):
    recording = recording_format.Recording(is_wall=True)
    recording.sample(["main", "read"], 2)
    recording.sample(["main", "read"], 9, is_waiting=True)
    path = Recording(recording.save(work / "wall.cairn")).export(work / "a.pb.gz")
    assert re.search(r"Type: wall\n.* of 11ms total", pprof(path, "-top"), re.S)
    assert "of 2ms total" in pprof(path, "-top", "-sample_index=cpu")
    assert pprof_totals(path, "-tagfocus=state=waiting")["read", "self"] == 9
    path = Recording(work / "wall.cairn").export(work / "a.speedscope.json")
    assert speedscope_stacks(path) == {("main", "read"): 2, ("main", "read", "(waiting)"): 9}


def speedscope_stacks(path):
    document = json.loads(path.read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]
    counts = Counter()
    for profile in document["profiles"]:
        assert profile["endValue"] == pytest.approx(sum(profile["weights"]))
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            counts[tuple(names[frame] for frame in stack)] += weight
    return counts


def test_the_script_view_can_be_exported(work):
    code = "import time\ndef spin():\n  while time.process_time() < 0.2: sum(range(999))\nspin()"
    recording = record(work, ["/usr/bin/python3", "-c", code])
    script = recording.stacks("--script")
    assert script.having("spin").total > 0 == script.having("_start").total

    path = recording.export(work / "a.pb.gz", "--script")
    totals = pprof_totals(path)
    assert totals["spin", "total"] == script.having("spin").total
    assert totals.keys() == totals_of(recording.report("--script")).keys()
    path = recording.export(work / "a.speedscope.json", "--script")
    assert speedscope_stacks(path) == pytest.approx(script.counts)


@pytest.mark.parametrize("options", [(), ("--from", "1h")])
def test_speedscope_file_holds_the_same_stacks(two_processes, work, options):
    path = two_processes.export(work / "a.speedscope.json", *options)
    collapsed = cairn("export", "--format", "collapsed", *options, two_processes.path).stdout
    expected = Stacks.parse(collapsed.replace("_[k]", "")).counts
    assert speedscope_stacks(path) == pytest.approx(expected)


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def milliseconds(cell):
    number, unit = re.match(r"([\d.]+)(ns|µs|ms|s)", cell).groups()
    return round(float(number) * {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}[unit])


def test_speedscope_finds_the_same_totals(two_processes, work, browser):
    if not SPEEDSCOPE.exists():
        pytest.skip("this needs speedscope from scripts/install-test-tools")
    (work / "app").symlink_to(SPEEDSCOPE)
    two_processes.export(work / "a.speedscope.json")
    busiest = max(two_processes.report()["threads"], key=lambda thread: thread["samples"])
    expected = totals_of(two_processes.report("--thread", busiest["tid"]))

    def rows():
        script = """return [...document.querySelectorAll("tr")].map(
            row => [...row.cells].map(cell => cell.textContent))"""
        return [cells for cells in browser.execute_script(script) if cells[0].endswith("%)")]

    with serving(work) as address:
        profile = urllib.parse.quote(f"{address}/a.speedscope.json", safe="")
        browser.get(f"{address}/app/index.html#profileURL={profile}&view=sandwich")
        wait_until(rows)
        found = Counter()
        for total, own, name in rows():
            found[name, "self"] += milliseconds(own)
            found[name, "total"] += milliseconds(total)
        browser.get("about:blank")

    # It draws only the rows that fit on the screen, which are the heaviest.
    assert {"main", "recurse", "inlined_work", "spin"} <= {name for name, _ in found}
    assert found == {key: expected[key] for key in found}
