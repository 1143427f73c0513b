"""cairn export."""

import gzip
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

import firefox_profile
import recording_format
from support import CAIRN, Recording, Stacks, cairn


def export_firefox(recording, work, *options):
    return recording.export(work / "profile.json.gz", *options)


def sums_by_name(rows, self_key, total_key):
    sums = Counter()
    for row in rows:
        sums[row["name"], "self"] += row[self_key]
        sums[row["name"], "total"] += row[total_key]
    return sums


def test_collapsed_stacks_are_merged_and_root_first(two_processes):
    text = cairn("export", "--format", "collapsed", two_processes.path).stdout
    stacks = Stacks.parse(text)
    assert len(stacks.counts) == len(text.splitlines())
    stacks.assert_chain("_start", "main", *["recurse"] * 50, "inlined_work")
    stacks.assert_chain("_start", "main", "child_work")


def test_thread_frames_stay_text(two_processes):
    threads = two_processes.report()["threads"]
    stacks = two_processes.stacks("--threads")
    assert any("\\x1b" in thread["name"] for thread in threads)
    for thread in threads:
        process = f"{thread['process']} (pid {thread['pid']})".replace(";", ":")
        name = f"{thread['name']} (tid {thread['tid']})".replace(";", ":")
        assert stacks.where(lambda frames: frames[:2] == (process, name)).total == thread["samples"]


@pytest.mark.parametrize("options", [(), ("--thread", "child"), ("--from", "1h")])
def test_firefox_file_is_sound_and_holds_the_same_stacks(two_processes, work, options):
    profile = firefox_profile.load(export_firefox(two_processes, work, *options))
    collapsed = cairn("export", "--format", "collapsed", *options, two_processes.path).stdout
    assert firefox_profile.stacks_of(profile) == Stacks.parse(collapsed.replace("_[k]", "")).counts


def test_the_firefox_client_finds_the_same_totals(two_processes, work):
    with firefox_profile.client(export_firefox(two_processes, work)) as query:
        processes = query("profile", "info", "--all")["processes"]
        threads = [thread for process in processes for thread in process["threads"]]
        assert len(threads) == len(two_processes.report()["threads"]) == 3
        for thread in threads:
            found = query("thread", "functions", "--thread", thread["threadHandle"], "--limit", "0")
            expected = two_processes.report("--thread", thread["tid"])
            assert sums_by_name(found["functions"], "selfSamples", "totalSamples") == sums_by_name(
                expected["functions"], "self", "total"
            )


def test_the_firefox_client_sees_trust_and_losses(work):
    path = export_firefox(Recording(recording_format.mixed_quality(work / "mixed.cairn")), work)
    firefox_profile.load(path)
    with firefox_profile.client(path) as query:
        functions = query("thread", "functions", "--thread", "t-0", "--limit", "0")["functions"]
        breakdown = query("thread", "samples", "--thread", "t-0")["categoryBreakdown"]
        markers = query("thread", "markers", "--thread", "t-0")
        sections = query("profile", "meta")["extra"]

    totals = [(row["name"], row["totalSamples"]) for row in functions]
    assert {("main", 90), ("by_hand", 30), ("(truncated)", 7), ("(broken)", 3)} <= set(totals)
    (native,) = breakdown["categories"]
    trusts = {row["name"]: row["samples"] for row in native["subcategories"]}
    assert trusts == {"CFI": 70, "frame pointer": 20, "scan": 10}
    assert markers["totalMarkerCount"] == 1
    extra = {row["label"]: row["value"] for section in sections for row in section["entries"]}
    assert (extra["Samples"], extra["Lost samples"], extra["scan"]) == (100, 5, 10)


def test_the_name_of_the_output_picks_the_format(two_processes, work):
    def exported(name, *options):
        cairn("export", two_processes.path, "-o", work / name, *options)
        assert (work / name).stat().st_mode & 0o777 == 0o600
        return (work / name).read_bytes()

    def piped(name):
        return cairn("export", two_processes.path, "--format", name, text=False).stdout

    assert "threads" in json.loads(exported("a.json"))
    assert gzip.decompress(exported("a.json.gz")) == exported("a.json")
    assert piped("firefox") == exported("a.json.gz")
    assert piped("collapsed") == exported("a.folded") == exported("a.txt", "--format", "collapsed")


def test_a_failed_export_leaves_the_old_file(two_processes, work):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    old = work / "old.json"
    old.write_text("precious")
    cairn("export", work / "missing.cairn", "-o", old, status=1)
    result = cairn("export", two_processes.path, "-o", old, status=1, preexec_fn=limit_file_size)
    assert "File too large" in result.stderr
    assert old.read_text() == "precious" and list(work.iterdir()) == [old]


def test_a_link_is_followed_but_never_to_the_input(two_processes, work):
    copy = shutil.copy(two_processes.path, work / "copy.cairn")
    (work / "link.folded").symlink_to(copy)
    assert "itself" in cairn("export", copy, "-o", work / "link.folded", status=1).stderr
    assert copy.read_bytes() == two_processes.path.read_bytes()

    cairn("export", two_processes.path, "-o", work / "link.folded")
    assert Stacks.parse(copy.read_text()).having("main").total > 0


def test_unusable_outputs_are_reported(two_processes, work):
    def failure(*options, stdout=subprocess.DEVNULL):
        command = [CAIRN, "export", two_processes.path, "--format", "firefox", *options]
        result = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True)
        assert result.returncode == 1 and result.stderr.count("\n") == 1
        return result.stderr

    assert "No space left" in failure("-o", "/dev/full")
    assert "No such file" in failure("-o", work / "missing" / "out")

    ours, theirs = pty.openpty()
    assert "terminal" in failure(stdout=theirs)
    for fd in (ours, theirs):
        os.close(fd)


def test_options_that_miss_their_aim_are_explained(two_processes, work):
    assert "put -o before it" in cairn("export", two_processes.path, "a.html", status=2).stderr
    result = cairn("export", two_processes.path, "--threads", "-o", work / "a.html")
    assert "--threads changes nothing" in result.stderr


def test_a_reader_that_leaves_early_ends_the_export_quietly(two_processes):
    reader, writer = os.pipe()
    os.close(reader)
    command = [CAIRN, "export", two_processes.path, "--format", "collapsed"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_killed_export_leaves_no_file(work, number):
    # Each line repeats the long name, so the output would take far longer than the test.
    recording = recording_format.Recording()
    for depth in range(1, 400):
        recording.sample(["x" * 1_000_000] * depth)
    path = recording.save(work / "endless.cairn")
    command = [CAIRN, "export", path, "-o", work / "out.folded.gz"]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as export:
        while export.poll() is None and not list(work.glob(".cairn-*")):
            time.sleep(0.01)
        export.send_signal(number)
    assert export.returncode == -number
    assert list(work.iterdir()) == [path]
