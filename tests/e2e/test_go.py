"""Go programs: stripped, static and position-independent, and across calls to C and back."""

import functools
import re
import struct
from pathlib import Path

import pytest

from conftest import scratch_folder
from script_frames import frames_of, script_view
from support import PROGRAMS, TOOLS, record, run

MAIN = ("runtime.goexit", "runtime.main", "main.main")
ROOTS = {
    *(f"runtime.{name}" for name in "goexit mstart mcall newstack rt0_go clone".split()),
    "gogo",
    "_start",  # of the loader
}
LINKS = {
    "plain": ["-ldflags=-s -w"],
    "pie": ["-buildmode=pie", "-ldflags=-s -w"],
    # It leaves the table without a section, and its address to a relocation.
    "lld": ["-buildmode=pie", "-ldflags=-w -extldflags=-fuse-ld=lld"],
    "internal": ["-ldflags=-s -w -linkmode=internal"],
    "symbols": ["-ldflags=-w"],
}


def toolchain(version):
    path = Path("/usr/bin/go") if version == "system" else TOOLS / f"go-{version}/bin/go"
    if not path.exists():
        pytest.skip(f"{path} is missing: run scripts/install-packages and install-test-tools")
    return path


@pytest.fixture(scope="module")
def build():
    with scratch_folder() as folder:

        @functools.cache
        def build_once(package, version, link):
            program = folder / f"{package}-{version}-{link}"
            command = [toolchain(version), "build", "-buildvcs=false", *LINKS[link], "-o", program]
            run([*command, f"./{package}"], cwd=PROGRAMS / "go", env=dict(CGO_ENABLED="1", CC="cc"))
            return program

        yield build_once


def recordings(package, *choices):
    @pytest.fixture(scope="module", params=choices, ids="-".join)
    def fixture(request, build):
        version, link, engine = request.param
        with scratch_folder() as work:
            yield record(work, [build(package, version, link)], engine)

    return fixture


shapes = recordings(
    "shapes", ("system", "plain", "bpf"), ("system", "pie", "ptrace"), ("1.26", "plain", "bpf")
)
crossing = recordings(
    "crossing",
    ("system", "symbols", "ptrace"),
    ("system", "lld", "signal"),
    ("1.26", "symbols", "signal"),
    ("1.26", "symbols", "ptrace"),
    ("1.26", "symbols", "bpf"),
)


def check_names_and_lines(recording):
    """The runtime leaves out the wrappers that the compiler makes, and so does the script view."""
    printed = re.findall(r"^frame (\S+) (.+) (\d+)$", recording.result.stderr, re.MULTILINE)
    expected = [(name, file, int(line)) for name, file, line in reversed(printed)]
    names = [name for name, _, _ in expected]
    assert {"main.(*ledger).post", "main.inner", "main.each[...]"} <= set(names)

    stacks = frames_of(recording)
    found = {
        tuple(frame[:3] for frame in frames[:-1])
        for frames in stacks
        if frames[-1].name == "main.spin" and frames[0].name == MAIN[0]
    }
    assert found == {tuple(expected)}
    view = script_view(stacks)
    assert max(view.having("main.spin").counts.items(), key=lambda item: item[1])[0] == (
        *names[2:],
        "main.spin",
    )
    view.assert_chain("main.collect", "runtime.mallocgc", least=5, right=0.5)
    assert not view.having("runtime.systemstack").total


def check_switches(stacks):
    stacks.having("main.readClock").assert_whole(*MAIN, "time.now", "__vdso_clock_gettime")
    stacks.assert_whole(*MAIN, "main.readClock", "time.now")
    stacks.assert_whole(*MAIN, "main.readCallers", "runtime.systemstack", "runtime.callers.func1")
    growing = ("main.grow.func1", "main.descend", "runtime.morestack", "runtime.copystack")
    assert stacks.having(MAIN[0], *growing).total >= 0.8 * stacks.having(growing[-1]).total > 0
    panic = ("runtime.sigpanic", "runtime.panicmem", "runtime.gopanic")
    stacks.assert_whole(*MAIN, "main.faultSlowly", *panic, "main.tidyUp")


def test_pure_go(shapes):
    check_names_and_lines(shapes)
    stacks = shapes.stacks().where(lambda frames: not frames[0].endswith("_[k]"))
    check_switches(stacks)
    # A thread that faults every few microseconds stops for its tracer at the next fault, before the
    # tracer can interrupt it anywhere else.
    if shapes.report()["engine"] != "ptrace":
        assert stacks.having(*MAIN, "main.fault", "runtime.sigtramp").total
    assert shapes.complete_share() >= 0.98
    assert stacks.where(lambda frames: frames[0] in ROOTS).total >= 0.98 * stacks.total
    trust = shapes.report()["trust"]
    assert trust["fp"] + trust["scan"] <= 0.001 * trust["total"]


def test_calls_to_c_and_back(crossing):
    stacks = crossing.stacks()
    nested = (*MAIN, "c_outer", "main.goOuter", "runtime.cgocall", "c_inner")
    stacks.assert_whole(*nested, "c_spin")
    in_thread = stacks.having("main.goFromThread")
    in_thread.assert_whole("c_thread", "crosscall2", "main.goFromThread", "main.spin")
    on_main = stacks.where(lambda frames: "main.goFromThread" not in frames)
    on_main.assert_whole(*nested, "main.goInner", "main.spin")
    stacks.assert_whole(*MAIN, "main.shuttle", "runtime.asmcgocall", "c_bounce")
    assert crossing.complete_share() >= 0.98
    trust = crossing.report()["trust"]
    assert trust["fp"] + trust["scan"] <= 0.001 * trust["total"]


def test_c_code_whose_cfi_go_has_dropped(work, build):
    """Go links the C code of package net by itself, and this in the same way."""
    stacks = record(work, [build("crossing", "system", "internal")]).stacks()
    stacks.having("main.goOuter").assert_whole(*MAIN, "c_outer", "c_inner", "main.spin")


def test_the_signal_engine_leaves_go_without_libc_alone(work, build):
    """Such a program has a loader, which preloads libcairn, but then takes the thread pointer."""
    recording = record(work, ["env", build("shapes", "system", "pie")], "signal")
    assert "frame main.main" in recording.result.stderr
    assert "statically linked" in recording.notes()


def test_a_damaged_table_costs_only_names(work, build):
    image = bytearray(build("crossing", "system", "plain").read_bytes())
    header = re.search(rb"[\xf0\xf1]\xff\xff\xff\0\0\x01\x08", image).start()
    names, units = struct.unpack_from("<2Q", image, header + 32)
    image[header + names : header + units] = bytes(units - names)
    program = work / "damaged"
    program.write_bytes(image)
    program.chmod(0o755)

    # The runtime goes by these names to tell where a signal must not preempt it. Its other uses of
    # them are for panics, tracebacks and tools.
    recording = record(work, [program], env=dict(GODEBUG="asyncpreemptoff=1"))
    assert recording.notes().count("its table of Go functions is damaged") == 1
    assert recording.complete_share() >= 0.98
    assert not recording.stacks().having("main.spin").total


def test_an_unknown_version_gives_native_stacks(work, program):
    recording = record(work, [program("go_impostor.c")])
    assert recording.result.stderr.count("a version of Go that Cairn does not know") == 1
    recording.stacks().assert_whole("main", "pretend")


def test_gofmt(work):
    root = Path(run([toolchain("system"), "env", "GOROOT"]).stdout.strip())
    recording = record(work, [root / "bin/gofmt", "-l", *[root / "src/net/"] * 3], "bpf")
    assert recording.complete_share() >= 0.99
    recording.stacks().assert_whole("main.processFile", "go/parser.(*parser).parseFile")
