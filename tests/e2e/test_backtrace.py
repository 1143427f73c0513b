"""cairn backtrace, and the names of what libcairn saves."""

import json
import re

import pytest

from live_format import SCRIPT, Label, LiveFile, Module, Native, backtrace
from recording_format import CTX, DEPTH_LIMIT, NO_CALLER
from support import Recording, cairn, compile_program, run

SOURCE = """\
#include <stdio.h>
extern char __executable_start[];
__attribute__((noipa)) void leaf(void)
{
    printf("%td %td", (char *)leaf - __executable_start,
           (char *)__builtin_return_address(0) - __executable_start);
}
static inline __attribute__((always_inline)) void inlined(void) { leaf(); }
int main(void) { inlined(); return 0; }
"""


@pytest.fixture
def frames(work):
    """A stack in a real program, root first."""
    (work / "program.c").write_text(SOURCE)
    program = compile_program(work, work / "program.c", "-g", "-pie", "-fPIE", "-Wl,--build-id")
    build_id = re.search(r"Build ID: (\w+)", run(["readelf", "-n", program]).stdout)[1]
    module = Module(program, bytes.fromhex(build_id))
    leaf, return_address = map(int, run([program]).stdout.split())
    script = Label("handler", SCRIPT, file="app.lua", line=12)
    return [Native(module, return_address, is_return=True), script, Native(module, leaf, CTX)]


def show(data, *options, status=0):
    result = cairn("backtrace", "-", *options, input=data, text=False, status=status)
    return result.stdout.decode(), result.stderr.decode()


def test_frames_have_names_lines_offsets_and_trust(frames, work):
    (work / "stack").write_bytes(backtrace(frames))
    caller, leaf = frames[0].address - 1, frames[2].address
    assert [line.split() for line in cairn("backtrace", work / "stack").stdout.splitlines()] == [
        ["#0", "leaf", f"{work}/program.c:5", f"program+{leaf:#x}", "[ctx]"],
        ["#1", "handler", "app.lua:12", "[script]"],
        ["#2", "inlined", f"{work}/program.c:8", f"program+{caller:#x}", "[cfi,", "inlined]"],
        ["#2", "main", f"{work}/program.c:9", f"program+{caller:#x}", "[cfi]"],
    ]


def test_json_has_the_same(frames):
    data = json.loads(show(backtrace(frames, DEPTH_LIMIT), "--json")[0])
    assert (data["status"], data["end"]) == ("truncated", "depth_limit")
    found = [(row["index"], row["name"], row["kind"], row["inlined"]) for row in data["frames"]]
    assert found == [
        (0, "leaf", "native", False),
        (1, "handler", "script", False),
        (2, "inlined", "native", True),
        (2, "main", "native", False),
    ]
    leaf = data["frames"][0]
    assert (leaf["build_id"], leaf["offset"]) == (
        frames[2].module.build_id.hex(),
        frames[2].address,
    )


def test_a_saved_recording_gets_the_same_names(frames, work):
    file = LiveFile()
    file.sample(1, frames, 2)
    stacks = Recording(file.save(work / "live.cairn")).stacks()
    assert stacks.counts == {("main", "inlined", "handler", "leaf"): 2}


def test_another_build_lends_no_names(frames):
    stale = frames[2]._replace(module=frames[2].module._replace(build_id=b"another build"))
    text, warnings = show(backtrace([stale]))
    assert "leaf" not in text and f"program+{stale.address:#x}" in text
    assert "has changed" in warnings


def test_incomplete_and_empty_backtraces_say_so():
    assert show(backtrace([Label("a")], DEPTH_LIMIT))[0].splitlines()[1].startswith("(truncated) ")
    assert show(backtrace([Label("a")], NO_CALLER))[0].splitlines()[1].startswith("(broken) ")
    assert show(backtrace([]))[0] == "The backtrace has no frames.\n"


@pytest.mark.parametrize(
    "data, why",
    [
        (b"", "empty"),
        (b"#0 main\n", "not a Cairn backtrace"),
        (b"\x89CAIRN\r\n\1\0\0\0", "cairn report"),
        (backtrace([Label("a")])[:-1], "damaged"),
        (backtrace([Label("a")]).replace(b"a", b"b"), "damaged"),
        (backtrace([], version=2), "newer Cairn"),
    ],
)
def test_bad_bytes_are_refused_with_the_reason(data, why):
    text, error = show(data, status=1)
    assert not text and why in error


def test_wrong_commands_point_to_the_right_one(work):
    (work / "stack").write_bytes(backtrace([]))
    assert "cairn backtrace" in cairn("report", work / "stack", status=1).stderr
    assert "name one file" in cairn("backtrace", status=2).stderr
