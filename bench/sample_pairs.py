"""Pairs the samples that `node --cpu-prof` and Cairn have taken of the same instructions."""

from __future__ import annotations

import json
import statistics
import time
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter
from pathlib import Path
from typing import Any

TOLERANCE_US = 10  # beyond the usual time from V8's sample to Cairn's


@dataclass(frozen=True)
class Function:
    """The profilers name methods and anonymous functions differently, so the place counts."""

    file: str
    line: int
    name: str = field(compare=False)


@dataclass
class Pair:
    """The script functions of one instant, innermost first."""

    theirs: list[Function]
    ours: list[Function]
    is_in_stub: bool  # one of V8's built-ins or inline caches was running

    def is_consistent(self) -> bool:
        """Whether V8's stack is Cairn's, perhaps with frames left out."""
        ours = iter(self.ours)
        return all(function in ours for function in self.theirs)


class Recording:
    """Cairn's export for the Firefox Profiler."""

    def __init__(self, path: Path) -> None:
        self.profile = json.loads(path.read_text())
        shared = self.profile["shared"]
        self.stacks, self.frames = shared["stackTable"], shared["frameTable"]
        funcs, strings = shared["funcTable"], shared["stringArray"]
        files = [strings[name] for name in shared["sources"]["filename"]]
        self.names = [strings[name] for name in funcs["name"]]
        self.scripts = {
            func: Function(files[source], funcs["lineNumber"][func], self.names[func])
            for func, source in enumerate(funcs["source"])
            if funcs["isJS"][func] and source is not None
        }

    def funcs_of(self, row: int) -> list[int]:
        """Innermost first, without the kernel."""
        funcs, categories = [], self.profile["meta"]["categories"]
        while True:
            frame, offset = self.stacks["frame"][row], self.stacks["prefixOffset"][row]
            if categories[self.frames["category"][frame]]["name"] != "Kernel":
                funcs.append(self.frames["func"][frame])
            if not offset:
                return funcs
            row -= offset

    def count_frames(self) -> Counter[int]:
        """How often each func is on the stacks of all samples."""
        totals, counts = [0] * self.stacks["length"], Counter[int]()
        for thread in self.profile["threads"]:
            for row, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
                totals[row] += weight
        for row in reversed(range(len(totals))):
            counts[self.frames["func"][self.stacks["frame"][row]]] += totals[row]
            if offset := self.stacks["prefixOffset"][row]:
                totals[row - offset] += totals[row]
        return counts

    def main_samples(self) -> tuple[list[float], list[int]]:
        """The times by V8's clock, in microseconds, and the stacks."""
        threads = [
            thread["samples"] for thread in self.profile["threads"] if thread["isMainThread"]
        ]
        samples = max(threads, key=itemgetter("length"))
        boot_us = (time.time_ns() - time.monotonic_ns()) / 1e3
        start_us = self.profile["meta"]["startTime"] * 1e3 - boot_us
        return [start_us + ms * 1e3 for ms in accumulate(samples["timeDeltas"])], samples["stack"]


def read_v8_samples(path: Path) -> Iterator[tuple[int, list[Function]]]:
    profile = json.loads(path.read_text())
    stacks: dict[int, Any] = {}  # each is a function and the stack of its caller
    for node in profile["nodes"]:  # Callers come first.
        frame, stack = node["callFrame"], stacks.get(node["id"])
        if frame["url"]:
            file = frame["url"].removeprefix("file://")
            name = frame["functionName"] or "(anonymous)"
            stack = stacks[node["id"]] = Function(file, frame["lineNumber"] + 1, name), stack
        stacks |= dict.fromkeys(node.get("children", []), stack)

    for time_us, node in zip(accumulate(profile["timeDeltas"]), profile["samples"]):
        functions, stack = [], stacks.get(node)
        while stack:
            function, stack = stack
            functions.append(function)
        yield profile["startTime"] + time_us, functions


def pair_samples(v8_profile: Path, recording: Recording) -> list[Pair]:
    """Those in which V8 sees a script. It sees none during a collection."""
    times, rows = recording.main_samples()
    candidates = [
        (times[following] - time_us, theirs, rows[following])
        for time_us, theirs in read_v8_samples(v8_profile)
        if theirs and (following := bisect(times, time_us - TOLERANCE_US)) < len(times)
    ]
    # Cairn passes over some of its signals, and the sample that follows is then another's.
    limit_us = statistics.mode(round(delay) for delay, _, _ in candidates) + TOLERANCE_US
    pairs = []
    for _, theirs, row in (candidate for candidate in candidates if candidate[0] <= limit_us):
        funcs = recording.funcs_of(row)
        ours = [recording.scripts[func] for func in funcs if func in recording.scripts]
        is_in_stub = bool(funcs) and recording.names[funcs[0]].startswith("Builtins_")
        pairs.append(Pair(theirs, ours, is_in_stub))
    return pairs
