"""the TypeScript compiler in Node at 1,000 Hz: the time that is added, and the hottest functions"""

from __future__ import annotations

import json
import shutil
from collections import Counter

from harness import TOOLS, WORKLOADS, Bench, Command, require_program

LIBRARY = TOOLS / "js-lint/node_modules/typescript/lib"
HOTTEST = 10


def read_v8_profile(bench: Bench) -> Counter[str]:
    """Self samples of the functions that have a source."""
    profile = json.loads((bench.work / "v8.cpuprofile").read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    leaves = (frames[sample] for sample in profile["samples"])
    return Counter(frame["functionName"].split(".")[-1] for frame in leaves if frame["url"])


def read_recording(bench: Bench) -> Counter[str]:
    """Counts as V8 does: a built-in's time is its caller's, and the collector's is nobody's."""
    rows = json.loads(bench.run([bench.cairn, "report", "--json", "bench.cairn"]).stdout)
    scripts = {row["name"] for row in rows["functions"] if row["kind"] == "script"}
    export: Command = [bench.cairn, "export", "--format", "collapsed", "--script", "bench.cairn"]
    counts: Counter[str] = Counter()
    for line in bench.run(export).stdout.splitlines():
        stack, _, count = line.rpartition(" ")
        names = [name for name in stack.split(";") if name in scripts]
        if names and "(garbage collection)" not in stack:
            counts[names[-1].split(".")[-1]] += int(count)
    return counts


def compare_hottest(bench: Bench, node: str) -> None:
    """Both profilers watch one process, in which the compiler compiles its own source."""
    source = shutil.copy(LIBRARY / "_tsc.js", bench.work / "input.js")
    compiler: Command = [LIBRARY / "_tsc.js", "--allowJs", "--noCheck", "--outDir", "out", source]
    recorder = bench.record(bench.engines()[0])
    # This input recurses to the very limit of V8's usual stack.
    flags = ["--stack-size=4000", "--cpu-prof", "--cpu-prof-name=v8.cpuprofile"]
    bench.run([*recorder, node, *flags, *compiler])
    theirs, ours = read_v8_profile(bench), read_recording(bench)
    for counts in theirs, ours:  # They name anonymous functions differently.
        for name in [name for name in counts if not name.isidentifier()]:
            del counts[name]

    ranks = [name for name, _ in ours.most_common()]
    for name, count in theirs.most_common(HOTTEST):
        rank = ranks.index(name) + 1 if name in ranks else "none"
        shares = f"V8 {count / theirs.total():.1%}, Cairn {ours[name] / ours.total():.1%}"
        bench.show(name, f"{shares}, rank {rank}")
    common = len(set(ranks[:HOTTEST]) & dict(theirs.most_common(HOTTEST)).keys())
    bench.show("the hottest ten in common", str(common), str(HOTTEST), common == HOTTEST)


def run(bench: Bench) -> None:
    node = require_program(str(TOOLS / "node-24/bin/node"))
    compare_hottest(bench, node)
    arguments: Command = [WORKLOADS / "transpile.js", LIBRARY]
    bench.show_added_time([node, *arguments], {"node --cpu-prof": [node, "--cpu-prof", *arguments]})
