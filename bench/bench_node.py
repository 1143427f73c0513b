"""the TypeScript compiler in Node at 1,000 Hz: its stacks beside V8's own, and the added time"""

from __future__ import annotations

import shutil
from collections import Counter
from pathlib import Path

from added_time import show_added_time
from harness import TOOLS, WORKLOADS, Bench, Command, require_program
from sample_pairs import Pair, Recording, pair_samples

LIBRARY = TOOLS / "js-lint/node_modules/typescript/lib"
HOTTEST = 10
UNNAMED = ("(unreadable JavaScript frame)", "[anonymous]")
NO_INLINING = ("--no-turbo-inlining", "--no-maglev-inlining")


def compile_itself(bench: Bench, node: str, *flags: str) -> Command:
    source = shutil.copy(LIBRARY / "_tsc.js", bench.work / "input.js")
    compiler: Command = [LIBRARY / "_tsc.js", "--allowJs", "--noCheck", "--outDir", "out", source]
    # This input recurses to the very limit of V8's usual stack.
    return [node, "--stack-size=4000", *flags, *compiler]


def check_declarations(node: str) -> Command:
    options = ["--lib", "esnext,dom", "--noEmit"]
    return [node, LIBRARY / "_tsc.js", *options, LIBRARY / "typescript.d.ts"]


def read_recording(bench: Bench) -> Recording:
    bench.run([bench.cairn, "export", "bench.cairn", "-o", "bench.json"])
    return Recording(bench.work / "bench.json")


def show_quality(bench: Bench, engine: str, command: Command) -> None:
    bench.show_whole_stacks("whole stacks", engine, command)
    recording = read_recording(bench)
    frames = recording.count_frames()
    named = sum(frames[func] for func in recording.scripts)
    unnamed = sum(count for func, count in frames.items() if recording.names[func] in UNNAMED)
    bench.show_share(f"named frames, {engine}", named, named + unnamed)


def sample_twice(bench: Bench, node: str, library: Path, *flags: str) -> list[Pair]:
    preload = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"', "sh"]
    # V8 has to have asked for a sample by the time of each of Cairn's.
    profiler = ["--cpu-prof", "--cpu-prof-interval=500", "--cpu-prof-name=v8.cpuprofile"]
    bench.run([*bench.record("signal"), *preload, *compile_itself(bench, node, *profiler, *flags)])
    return pair_samples(bench.work / "v8.cpuprofile", read_recording(bench))


def count_common(pairs: list[Pair]) -> int:
    """How many of V8's hottest functions are among Cairn's. A tie for the last place counts."""
    theirs = Counter(pair.theirs[0] for pair in pairs)
    ours = Counter(pair.ours[0] for pair in pairs if pair.ours)
    least = ours.most_common(HOTTEST)[-1][1]
    return sum(ours[function] >= least for function, _ in theirs.most_common(HOTTEST))


def explain_hottest(bench: Bench, pairs: list[Pair]) -> None:
    """Sorts the self samples that V8 gives a function by what Cairn has seen at that instant."""
    ours = Counter(pair.ours[0] for pair in pairs if pair.ours)
    bench.show(f"self samples, of {len(pairs)}", "   V8 Cairn  same  stub  inl. other")
    for function, count in Counter(pair.theirs[0] for pair in pairs).most_common(HOTTEST):
        own = [pair for pair in pairs if pair.theirs[0] == function]
        same = sum(pair.ours[:1] == [function] for pair in own)
        deeper = [pair for pair in own if pair.is_consistent() and pair.ours[0] != function]
        in_stub = sum(pair.is_in_stub for pair in deeper)
        causes = (same, in_stub, len(deeper) - in_stub, count - same - len(deeper))
        bench.show(function.name, " ".join(f"{n:5}" for n in (count, ours[function], *causes)))


def count_consistent(pairs: list[Pair]) -> int:
    return sum(pair.is_consistent() for pair in pairs)


def compare_with_v8(bench: Bench, node: str) -> None:
    library = bench.compile("same_instant", "-shared", "-fPIC")
    print("  beside V8's profiler:")
    pairs = sample_twice(bench, node, library)
    explain_hottest(bench, pairs)
    bench.show("hottest ten in common", str(count_common(pairs)))
    bench.show("Cairn has all of V8's frames", f"{count_consistent(pairs) / len(pairs):.2%}")

    print("  without inlining:")
    pairs = sample_twice(bench, node, library, *NO_INLINING)
    bench.show_share("Cairn has all of V8's frames", count_consistent(pairs), len(pairs))

    print("  without inlining, and without the samples in stubs:")
    pairs = [pair for pair in pairs if not pair.is_in_stub]
    same = sum(pair.ours[:1] == pair.theirs[:1] for pair in pairs)
    bench.show("same innermost function", f"{same / len(pairs):.2%} of {len(pairs)}")
    common = count_common(pairs)
    bench.show("hottest ten in common", str(common), str(HOTTEST), common == HOTTEST)


def run(bench: Bench) -> None:
    node = require_program(str(TOOLS / "node-24/bin/node"))
    jobs = {
        "checking its own declarations and the DOM's": check_declarations(node),
        "compiling its own source": compile_itself(bench, node),
    }
    for title, command in jobs.items():
        print(f"  {title}:")
        for engine in bench.engines():
            show_quality(bench, engine, command)
    compare_with_v8(bench, node)
    arguments: Command = [WORKLOADS / "transpile.js", LIBRARY]
    rivals = {"node --cpu-prof": [node, "--cpu-prof", *arguments]}
    show_added_time(bench, [node, *arguments], rivals, limits={})
