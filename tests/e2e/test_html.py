"""The HTML page, used in a real browser."""

import re
import shutil
from collections import Counter

import pytest

import recording_format
from recording_format import INSTANT, INTERVAL, MARKER, MARKER_TYPE, MS, sized
from support import BUILD, PROGRAMS, Recording, cairn, record

pytest.importorskip("selenium", reason="this needs python3-selenium")
from selenium.webdriver import Keys  # noqa: E402

from page import opened  # noqa: E402


def exported(path, work, *options):
    cairn("export", path, "-o", work / "page.html", *options)
    return work / "page.html"


def weights(report):
    return Counter((row["name"], row["self"], row["total"]) for row in report["functions"])


def test_a_filtered_page_says_so(browser, work):
    path = recording_format.mixed_quality(work / "a.cairn")
    with opened(browser, exported(path, work, "--function", "sort", "--to", "1m")) as page:
        assert page.text("#summary").endswith(" · filtered by --to 60s --function 'sort'")


def test_flame_graph_by_pointer_and_by_keys(browser, work):
    with opened(browser, exported(recording_format.mixed_quality(work / "a.cairn"), work)) as page:
        assert page.text("#selection") == "100 samples · 100 ms"
        assert page.click_frame(0.3, 2).startswith("sort 60.0% · 60 samples · 60 ms · self 60")
        assert page.click_frame(0.95, 2).startswith("sort")  # It now has the whole width.
        page.click_frame(0.5, 0)
        assert page.click_frame(0.75, 2).startswith("by_hand 30.0%")
        page.press(Keys.ESCAPE, Keys.DOWN)
        assert re.match(r"main 90.0%.* guessed in 33.3%", page.text("#details"))
        page.press(Keys.RIGHT, Keys.ENTER)
        assert page.click_frame(0.5, 2).startswith("descend 7.0%")

        page.click("#invert")
        assert page.click_frame(0.5, 1).startswith("sort 70.0% · 70 samples · 70 ms · self 70")
        page.press(Keys.DOWN, Keys.RIGHT, Keys.DOWN)
        assert page.text("#details").startswith("(truncated) 7.0%")

        page.press("i", "/", "SOR")
        assert "search: 70 samples (70.0%)" in page.text("#selection")
        assert page.pixel(0.3, 2)[3] == 255 and page.pixel(0.75, 2)[3] < 128
        page.press(Keys.ENTER, "2")
        assert page.weights() == Counter([("sort", 70, 70)])
        page.press("0")
        page.click_text("#table", "Total")
        assert page.rows()[0][4] == "main"
        page.click_text("#table", "by_hand")
        assert "search: 30 samples" in page.text("#selection") and page.is_shown("#flame")

        light = page.pixel(0.75, 2)
        page.press("t")
        assert sum(page.pixel(0.75, 2)[:3]) < sum(light[:3])

        assert page.text("#quality-badge").startswith("Stacks: 90.0% complete · 15.0% guessed")
        page.click("#quality-badge")
        quality = page.text("#quality")
        for part in [
            "5 samples lost",
            "Truncated 7 7.0%",
            "Broken 3",
            "Stack scan 10",
            "stuck (3)",
        ]:
            assert part in quality
        assert "Process 11 could not be followed." in quality


def test_totals_are_those_of_report(browser, work, two_processes):
    with opened(browser, exported(two_processes.path, work)) as page:
        page.click_text("#view", "Functions")
        assert page.weights() == weights(two_processes.report())
        page.click_text("#tracks", "child ")
        assert page.weights() == weights(two_processes.report("--thread", "child"))

        page.click("#reset")
        start, end = page.drag_range(0.25, 0.6)
        assert 0 < float(start) < float(end)
        assert page.weights() == weights(two_processes.report("--from", start, "--to", end))
        page.press("0", "r", "0.05", Keys.TAB, "0.2", Keys.ENTER)
        assert page.weights() == weights(two_processes.report("--from", "0.05", "--to", "0.2"))


@pytest.mark.skipif(not shutil.which("ruby"), reason="this needs ruby")
def test_script_view(browser, work):
    recording = record(work, ["ruby", "--disable-gems", PROGRAMS / "ruby" / "split.rb"])
    with opened(browser, exported(recording.path, work, "--script")) as page:
        assert "Ruby" in page.text("#legend") and "Native" not in page.text("#legend")
        page.press("2")
        assert page.weights() == weights(recording.report("--script"))
        page.click_text("#frames", "All frames")
        assert page.weights() == weights(recording.report())
        assert "Ruby" in page.text("#legend") and "Native" in page.text("#legend")


def test_waits_count_by_their_part_in_a_range(browser, work):
    made = recording_format.Recording(is_wall=True)
    made.sample(["main", "sleep"], 100, is_waiting=True)
    made.time += 100 * recording_format.MS
    for _ in range(25):
        made.sample(["main", "work"])
    recording = Recording(made.save(work / "wall.cairn"))
    with opened(browser, exported(recording.path, work)) as page:
        assert page.click_frame(0.5, 1).endswith("80.0% waiting Native · made-up")
        assert page.pixel(0.1, 1) != page.pixel(0.9, 1)
        page.press("2", "w")
        assert page.weights() == weights(recording.report("--state", "running"))
        page.press("w", "r", "0.1705", Keys.ENTER)
        assert page.weights() == Counter([("sleep", 29, 29), ("main", 0, 29)])


def test_record_writes_a_page_whose_markers_choose_a_range(browser, work):
    shutil.copy(BUILD / "examples" / "slow_requests", work)
    libraries = {"LD_LIBRARY_PATH": str(work / "bin")}
    path = record(work, ["./slow_requests"], output="direct.html", env=libraries).path
    with opened(browser, path) as page:
        whole = page.sample_count()
        page.click_text("#tracks", "▸ request")
        assert page.is_shown("#range") and 0 < page.sample_count() < whole


def test_an_instant_stands_for_the_time_up_to_the_next_of_its_name(browser, work):
    made = recording_format.Recording()
    for _ in range(100):
        made.sample(["main"])
    made.add(MARKER_TYPE, 0, made.string("step"), 0, 0, 0)
    for start_ms, phase, length_ms in [(10, INSTANT, 0), (30, INSTANT, 0), (70, INTERVAL, 5)]:
        time = made.delta("marker", start_ms * MS)
        made.add(MARKER, time, 0, 0, phase, length_ms * MS, sized(b"\0"), 0)
    with opened(browser, exported(made.save(work / "steps.cairn"), work)) as page:
        for count in [5, 20, 40]:
            page.click_text("#tracks", "▸ step")
            assert page.sample_count() == count


def test_names_stay_text(browser, work):
    names = ["</script><img src=x onerror=alert(1)>", "<!--<script>", "\"'`${1}\\", "日本\udcff\n"]
    made = recording_format.Recording()
    made.add(recording_format.NOTE, made.string(names[0]))
    for name in names:
        made.sample([name], end=recording_format.NO_CALLER)
    with opened(browser, exported(made.save(work / "names.cairn"), work)) as page:
        page.press("2")
        assert {row[4] for row in page.rows()} == {*names[:3], "日本\\xff\\x0a", "(broken)"}
        page.press("3")
        assert names[0] in page.text("#quality")
        assert not browser.find_elements("css selector", "img")


def test_deep_stacks_can_be_scrolled_to_their_end(browser, work):
    made = recording_format.Recording()
    made.sample(["recurse"] * 20_000 + ["leaf"])
    with opened(browser, exported(made.save(work / "deep.cairn"), work)) as page:
        page.press(Keys.DOWN * 40)
        assert browser.execute_script("return document.getElementById('flame').scrollTop") > 0
        page.press("2")
        assert page.weights() == Counter([("leaf", 1, 1), ("recurse", 0, 1)])


def test_empty_and_cut_off_pages_say_so(browser, work):
    path = exported(recording_format.Recording().save(work / "empty.cairn"), work)
    with opened(browser, path) as page:
        assert "no samples" in page.text("#message") and "--rate" in page.text("#message")
    (work / "cut.html").write_bytes(path.read_bytes()[:-50])
    with opened(browser, work / "cut.html") as page:
        assert "cut off" in page.text("#message")


def test_the_policy_forbids_requests(browser, work):
    browser.get(exported(recording_format.mixed_quality(work / "a.cairn"), work).as_uri())
    attempt = """document.addEventListener("securitypolicyviolation",
        (event) => arguments[0](event.effectiveDirective)); fetch("data:,").catch(() => {});"""
    assert browser.execute_async_script(attempt) == "connect-src"


def test_differential_flame_graph(browser, work):
    before = recording_format.steady(work / "a.cairn", {"a": 3, "b": 3, "c": 3, "old": 1})
    after = recording_format.steady(work / "b.cairn", {"a": 6, "b": 3, "c": 3})
    cairn("diff", before, after, "-o", work / "diff.html")
    with opened(browser, work / "diff.html") as page:
        assert "2 functions slower, 1 faster" in page.text("#selection")
        red, _, blue, _ = page.pixel(0.4, 2)
        assert red > blue + 50
        assert max(page.pixel(0.7, 2)[:3]) - min(page.pixel(0.7, 2)[:3]) < 20
        assert "self +100.0%, slower" in page.click_frame(0.25, 2)
        page.press("0", "b")
        red, _, blue, _ = page.pixel(0.98, 2)
        assert blue > red + 50
        page.press("2")
        assert [(row[0], row[6]) for row in page.rows()[:2]] == [("+100.0%", "a"), ("gone", "old")]
