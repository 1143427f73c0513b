"""Stacks of every shape, from programs that are built in every way."""

import re

import pytest

import firefox_profile
from support import cairn, record, run

PLAIN = ("_start", "main", "plain", "middle", "leaf")
NO_EH_FRAME = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


@pytest.fixture
def shapes(program):
    return program("stack_shapes.c", "-Wl,-z,now")


def depths(stacks, name):
    return {frames.count(name) for frames in stacks.counts}


def worst_fault(recording, kind):
    faults = [fault for fault in recording.report()["faults"] if fault["kind"] == kind]
    return max(faults, key=lambda fault: fault["count"])


@pytest.mark.parametrize(
    "flags",
    [
        "-O0",
        "-no-pie",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=lld -no-pie",
        "-fuse-ld=mold",
        "-Wl,-z,noseparate-code,-z,max-page-size=0x200000",
        "-Wl,--build-id=none",
        "-Wl,--no-eh-frame-hdr",
        " ".join(["-g", *NO_EH_FRAME]),
    ],
)
def test_any_layout_is_walked_by_its_cfi(work, engine, program, flags):
    recording = record(work, [program("stack_shapes.c", *flags.split()), "plain"], engine)
    recording.stacks().assert_whole(*PLAIN)
    trust = recording.report("--function", "leaf")["trust"]
    assert trust["scan"] == trust["none"] == 0
    assert trust["fp"] < 0.05 * trust["ctx"]  # Some linkers give their stubs no CFI.


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_static_programs(work, program, flag):
    record(work, [program("stack_shapes.c", flag), "plain"], "bpf").stacks().assert_whole(*PLAIN)


def test_a_stripped_program(work, engine, program):
    recording = record(work, [program("stack_shapes.c", "-s"), "plain"], engine)
    hottest, count = recording.stacks().counts.most_common(1)[0]
    assert count > 0.5 * recording.stacks().total
    assert all(name.startswith("stack_shapes+0x") for name in (hottest[0], *hottest[-4:]))
    assert recording.complete_share() > 0.95


def test_a_program_that_the_dynamic_loader_is_told_to_run(work, engine, shapes):
    loader = re.search(r"interpreter: (.*)]", run(["readelf", "-l", shapes]).stdout)[1]
    recording = record(work, [loader, shapes, "plain"], engine)
    recording.stacks().assert_whole(*PLAIN)
    assert recording.notes() == ""


def test_deep_recursion(work, engine, shapes):
    stacks = record(work, [shapes, "recursion", 3000], engine).stacks()
    stacks.assert_whole("main", "recursion", "descend", "leaf")
    assert depths(stacks.having("leaf").complete(), "descend") == {3000}


@pytest.mark.parametrize("options, limit", [(["--max-depth", 50], 50), ([], 4096)])
def test_a_stack_beyond_the_limit_keeps_its_inner_frames(work, engine, shapes, options, limit):
    recording = record(work, [shapes, "recursion", limit + 10], engine, options)
    stacks = recording.stacks().where(lambda frames: frames[-1] == "leaf")
    assert stacks.share("(truncated)", "descend", "leaf") == 1
    assert max(depths(stacks, "descend")) == limit - 1
    assert "--max-depth" in worst_fault(recording, "truncated")["remedy"]


def test_walks_that_outlast_a_period_leave_the_program_time_to_run(work, engine, shapes):
    options = ["--max-depth", 20000, "--rate", 10000]
    recording = record(work, [shapes, "recursion", 12000], engine, options)
    cairn("export", "-o", work / "test.json.gz", recording.path)
    (thread,) = firefox_profile.load(work / "test.json.gz")["threads"]
    assert max(thread["samples"]["weight"]) > 1


def test_a_raised_limit(work, engine, shapes):
    options = ["--max-depth", 20000, "--rate", 200]
    stacks = record(work, [shapes, "recursion", 12000], engine, options).stacks()
    assert depths(stacks.having("leaf").complete(), "descend") == {12000}


@pytest.mark.parametrize(
    "chain",
    [
        ("huge_frame", "middle", "leaf"),
        ("odd_frames", "realigned", "leaf"),
        ("last_call", "never_returns", "leaf"),
        ("nested_handlers", "touch", "fault_handler", "inner_handler", "leaf"),
    ],
    ids=lambda chain: chain[0],
)
def test_unusual_frames(work, engine, shapes, chain):
    record(work, [shapes, chain[0]], engine).stacks().assert_whole("main", *chain, share=0.9)


def test_linkage_stubs_and_the_vdso(work, engine, program):
    lazy = program("stack_shapes.c", "-fno-builtin", "-Wl,-z,lazy")
    recording = record(work, [lazy, "stubs_and_vdso"], engine)
    stacks = recording.stacks()
    stacks.assert_whole("main", "stubs_and_vdso", "call_stub")
    stacks.assert_whole("main", "stubs_and_vdso", "call_vdso")
    assert stacks.share("call_stub") + stacks.share("call_vdso") > 0.9
    assert any(function["module"] == "[vdso]" for function in recording.report()["functions"])


def test_fibers_with_no_room_to_spare(work, engine, shapes):
    record(work, [shapes, "fibers"], engine).stacks().assert_whole("fiber_entry", "middle", "leaf")


def test_inlined_calls_in_cpp(work, engine, program):
    stacks = record(work, [program("inlined.cpp", "-g", "-gz")], engine).stacks()
    inlined = ("audio::Filter<100000>::operator()", "audio::Filter<100000>::convolve", "spin")
    stacks.assert_whole("main", "audio::Mixer::render", *inlined)


@pytest.mark.parametrize(
    "mode, function, trust",
    [("framed", "with_frame_pointer", "fp"), ("frameless", "without_frame_pointer", "scan")],
)
def test_assembly_without_cfi_is_crossed_and_blamed(work, engine, program, mode, function, trust):
    recording = record(work, [program("missing_cfi.c"), mode, 3], engine)
    recording.stacks().assert_whole("main", mode, *[function] * 3, "callback", "leaf")
    counts = recording.report("--function", mode)["trust"]
    assert counts[trust] == pytest.approx(3 * counts["ctx"], rel=0.05)
    assert worst_fault(recording, "guessed")["name"] == function


def test_guessing_has_a_limit(work, engine, program):
    recording = record(work, [program("missing_cfi.c"), "frameless", 500], engine)
    stacks = recording.stacks().having("leaf")
    assert stacks.share("(truncated)", "without_frame_pointer", "callback", "leaf") > 0.95
    assert stacks.complete().total == 0
    assert worst_fault(recording, "truncated")["cause"] == "scan_limit"


def test_a_broken_stack_is_marked_and_blamed(work, engine, program):
    recording = record(work, [program("missing_cfi.c"), "switched"], engine)
    stacks = recording.stacks().having("leaf")
    assert stacks.share("(broken)", "on_empty_stack", "callback", "leaf") > 0.9
    assert stacks.complete().total == 0
    assert "broken" in recording.result.stderr
    blame = cairn("report", "--trust", recording.path).stdout
    assert re.search(r"broken in missing_cfi\n.*on_empty_stack\n.*no CFI", blame)


def test_generated_code_with_frame_pointers(work, engine, program):
    stacks = record(work, [program("missing_cfi.c"), "generated"], engine).stacks()
    stacks.assert_whole("main", "generated", "callback", "leaf")
    inside = stacks.where(lambda frames: frames[-1] == "[anonymous]")
    assert inside.total >= 20 and inside.share("main", "generated") > 0.95


def test_generated_code_that_pushes_its_own_return_addresses(work, engine, program):
    stacks = record(work, [program("missing_cfi.c"), "interpreted"], engine).stacks()
    stacks.assert_whole("main", "interpreted", "callback", "leaf")
    whole = stacks.where(lambda frames: sum(name.startswith("[anon") for name in frames) == 6)
    assert whole.total >= 0.98 * stacks.having("leaf").total


def test_verbose_logs_trust_every_5000_frames(work, engine, shapes):
    recording = record(work, [shapes, "recursion", 100], engine, ["-v"])
    pattern = r"TOTAL\D+(\d+)\W+CTX.*CFI.*FP.*SCAN.*NONE"
    *logged, final = [int(total) for total in re.findall(pattern, recording.result.stderr)]
    assert final == recording.report()["trust"]["total"]
    assert [total // 5000 for total in logged] == list(range(1, final // 5000 + 1))
