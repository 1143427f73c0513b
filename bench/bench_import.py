"""importing one perf.data of g++ with 64 KB stacks, beside samply"""

from __future__ import annotations

import json
import resource
import struct
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from harness import WORKLOADS, Bench, Command, Unavailable, find_tool, require_program

ENTRY_CODE_SIZE = 64
PT_LOAD = 1


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(bench: Bench, command: Command, clock: Callable[[], float]) -> float:
    start = clock()
    bench.run(command)
    return clock() - start


@cache
def entry_offset(path: str) -> int:
    """From the first segment of an ELF file, as samply's addresses are. 0 if there is no file."""
    if not Path(path).is_file():
        return 0
    with open(path, "rb") as file:
        start = file.read(4096)
    entry, table = struct.unpack_from("<QQ", start, 24)
    size, count = struct.unpack_from("<HH", start, 54)
    segments = [struct.unpack_from("<IIQQ", start, table + i * size) for i in range(count)]
    return int(entry - next(address for kind, _, _, address in segments if kind == PT_LOAD))


def samply_complete(bench: Bench) -> int:
    """Counts the samples whose outermost frame is in the few instructions at an entry point."""
    profile = json.loads((bench.work / "samply.json").read_text())
    complete = 0
    for thread in profile["threads"]:
        stacks, frames = thread["stackTable"], thread["frameTable"]
        is_complete: list[bool] = []
        for prefix, frame in zip(stacks["prefix"], stacks["frame"]):
            if prefix is not None:
                is_complete.append(is_complete[prefix])
                continue
            resource_row = thread["funcTable"]["resource"][frames["func"][frame]]
            if resource_row < 0:
                is_complete.append(False)
                continue
            path = profile["libs"][thread["resourceTable"]["lib"][resource_row]]["path"]
            is_complete.append(0 <= frames["address"][frame] - entry_offset(path) < ENTRY_CODE_SIZE)
        samples = thread["samples"]["stack"]
        complete += sum(stack is not None and is_complete[stack] for stack in samples)
    return complete


def run(bench: Bench) -> None:
    samply = find_tool("samply")
    if not samply:
        raise Unavailable("samply is not installed")
    compiler: Command = ["g++", "-O2", "-std=c++17", "-c", WORKLOADS / "templates.cpp"]
    options = ["-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf,65528", "-N"]
    bench.run([require_program("perf"), "record", *options, "-o", "perf.data", "--", *compiler])

    commands: dict[str, Command] = {
        "cairn": [bench.cairn, "import", "perf.data", "-o", "bench.cairn"],
        "samply": [samply, "import", "--save-only", "-o", "samply.json", "perf.data"],
    }
    for title, clock in (("CPU time", cpu_seconds), ("wall time", time.monotonic)):
        times = bench.medians(
            {name: partial(measure, bench, command, clock) for name, command in commands.items()}
        )
        figure = f"{times['cairn']:.3f} s; samply {times['samply']:.3f} s"
        bench.show(title, figure, "samply's", times["cairn"] <= times["samply"])

    report = json.loads(bench.run([bench.cairn, "report", "--json", "bench.cairn"]).stdout)
    ours, theirs = report["stacks"]["complete"], samply_complete(bench)
    figure = f"{ours} of {report['samples']}; samply {theirs}"
    bench.show("complete stacks", figure, "samply's", ours >= theirs)
    (bench.work / "perf.data").unlink()
