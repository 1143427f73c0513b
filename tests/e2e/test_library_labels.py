"""libcairn's labels, tags, markers and counters: alone, and under each engine."""

from collections import Counter

import pytest

import firefox_profile
from libcairn import (
    RECORDERS,
    export_for_viewer,
    for_each_recorder,
    from_main,
    linked,
    markers_by_name,
    record_with,
)
from support import BUILD, ROOT, Recording, Stacks, record, run


def assert_ends(stacks, *chain):
    """Every whole stack that ends in the last name ends in exactly this chain."""
    at_leaf = stacks.complete().where(lambda frames: frames[-1] == chain[-1])
    assert at_leaf.total >= 20, stacks.counts.most_common(5)
    assert {frames[-len(chain) :] for frames in at_leaf.counts} == {chain}


def real_frames(recording, *options):
    """The test programs' leaves compute in inlined calls."""
    stacks = recording.stacks(*options)
    counts = Counter()
    for frames, count in stacks.counts.items():
        counts[tuple(name for name in frames if name not in ("burn", "spin"))] += count
    return Stacks(counts)


@for_each_recorder
@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_labels_lie_between_the_right_frames(program, work, recorder, linkage):
    command = [linked(program, "library_labels.c", linkage), "placement"]
    recording = record_with(recorder, work, command)
    stacks = real_frames(recording)
    assert_ends(stacks, "outer", "scoped", "descend", "inner", "first", "second detail", "leaf")
    assert_ends(stacks, "on_signal", "in handler", "handler_leaf")
    stacks.complete().assert_chain(
        "interrupted", "before signal", "raise", "on_signal", "handler_leaf", right=1
    )
    assert_ends(stacks, "placement", "jumping", "kept", "after_jump")
    assert_ends(stacks, "changing", "step one", "first_leaf")
    assert_ends(stacks, "changing", "step two", "second_leaf")
    assert_ends(stacks, "main", "placement", "unlabelled_leaf")

    for tag, leaf in ("red", "first_leaf"), ("blue", "second_leaf"), ("", "unlabelled_leaf"):
        assert recording.stacks("--tag", tag).having(leaf).total == stacks.having(leaf).total
    names = {thread["name"] for thread in recording.report()["threads"]}
    assert "a thread with a very long name" in names


@for_each_recorder
@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_the_last_frame_of_a_truncated_stack_has_only_its_own_labels(program, work, recorder, flag):
    command = [linked(program, "library_labels.c", "shared", flag), "nested"]
    if recorder == "alone":
        recording = record_with(recorder, work, command, CAIRN_MAX_DEPTH=2)
    else:
        recording = record(work, command, recorder, ["--max-depth", "2"])
    assert {frames for frames in real_frames(recording).counts if frames[-1] == "leaf"} == {
        ("(truncated)", "of the caller", "inner", "first", "second detail", "leaf")
    }


def test_a_forked_child_keeps_its_labels(program, work, engine):
    stacks = real_frames(record(work, [linked(program, "library_labels.c"), "forking"], engine))
    assert_ends(stacks, "run_child", "in child", "child_leaf")
    stacks.assert_whole("forking", "before fork", "run_child", "child_leaf")


@for_each_recorder
def test_an_exception_pops_labels(program, work, recorder):
    recording = record_with(recorder, work, [linked(program, "library_exceptions.cpp")])
    assert_ends(real_frames(recording), "main", "kept", "after_catch")


@for_each_recorder
def test_the_script_view_has_script_frames_and_relevant_labels(program, work, recorder):
    recording = record_with(recorder, work, [linked(program, "library_labels.c"), "script"])
    chain = ("script", "entry", "on_click", "descend", "binding", "binding", "not relevant", "leaf")
    assert_ends(real_frames(recording), *chain)
    assert_ends(recording.stacks("--script"), "entry", "on_click", "binding")
    functions = {row["name"]: row for row in recording.report("--script")["functions"]}
    assert set(functions) == {"entry", "on_click", "binding"}
    assert (functions["on_click"]["kind"], functions["on_click"]["file"]) == ("script", "app.js")
    assert functions["binding"]["category"] == "Bindings"


def test_the_viewers_script_filter_keeps_the_same(program, work):
    recording = record_with("alone", work, [linked(program, "library_labels.c"), "script"])
    with firefox_profile.script_client(export_for_viewer(recording)) as query:
        assert set(firefox_profile.function_weights(query)) == {"entry", "on_click", "binding"}


STACK_NOW = ("main", "markers", "descend", "mark_here")
STACK_EARLIER = ("main", "markers", "capture_earlier", "queueing")


@pytest.mark.parametrize("recorder", [*RECORDERS, "ptrace"])
def test_markers_and_counters(program, work, recorder):
    recording = record_with(recorder, work, [linked(program, "library_labels.c"), "markers"])
    markers = markers_by_name(recording)
    assert "some text" in markers["instant"]["data"].values()
    assert from_main(markers["with stack"]["stack"]) == STACK_NOW
    assert from_main(markers["on main"]["stack"]) == STACK_EARLIER
    assert markers["on main"]["thread"] == markers["instant"]["thread"]
    assert markers["on worker"]["thread"] == "worker"
    typed = markers["typed"]
    fields = {"count": -3, "size": 4096, "wait": 1500, "ratio": 2.5, "share": 0.25, "url": "/a"}
    assert typed["category"] == "Network" and fields.items() <= typed["data"].items()

    report = recording.report()
    durations = {row["name"]: row["p50_ns"] for row in report["markers"] if row["intervals"]}
    assert set(durations) == {"typed", "pair", "since"}
    assert durations["typed"] == 7000 and 10e6 < durations["pair"] <= durations["since"]
    (counter,) = report["counters"]
    assert [counter[key] for key in ("unit", "min", "max", "last")] == ["bytes", 10, 100, 30]


def test_the_viewer_shows_a_markers_stack(program, work):
    recording = record_with("alone", work, [linked(program, "library_labels.c"), "markers"])
    with firefox_profile.client(export_for_viewer(recording)) as query:
        stacks = {name: from_main(stack) for name, stack in firefox_profile.marker_stacks(query)}
    assert stacks == {"with stack": STACK_NOW, "on main": STACK_EARLIER}


def test_the_server_example_saves_its_slow_request(work):
    assert "Request 300 " in run([BUILD / "examples/slow_requests"], cwd=work).stdout
    # On a busy machine, other requests are slow too.
    stacks = (Recording(path).stacks("--tag", "/search") for path in work.glob("slow-*.cairn"))
    max(stacks, key=lambda found: found.total).assert_whole("GET /search", "scan_rows", least=5)


@for_each_recorder
def test_the_lua_example_shows_functions_and_bindings(work, recorder):
    if not (BUILD / "examples/lua_host").exists():
        pytest.skip("the Lua example was not built: it needs liblua5.4-dev")
    run(["cp", BUILD / "examples/lua_host", ROOT / "examples/orders.lua", work])
    recording = record_with(recorder, work, [work / "lua_host", "orders.lua"])
    script = recording.stacks("--script")
    root = ("run script", "(main chunk)", "process")
    assert_ends(script, *root, "price")
    assert_ends(script, *root, "sign", "host.checksum")
    names = {name for frames in script.complete().counts for name in frames}
    assert names <= {*root, "price", "sign", "host.checksum", "(anonymous)"}
    recording.stacks().assert_whole("main", "sign", "lua_pcallk", "checksum", "host.checksum")
    hottest = max(recording.report("--lines", "price")["lines"], key=lambda line: line["self"])
    assert hottest["line"] in (6, 7)
