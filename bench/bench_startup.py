"""recording a command that ends at once: `true` beside perf, and then large programs"""

from __future__ import annotations

import json
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

from harness import Bench, Command, Word, find_tool, gperftools, require_program

MOST_OF_PERF = 1 / 3
MOST_ADDED_S = 0.02  # for some hundred libraries, and the samples of loading them
NOBODY = "65534"
CHROMIUM_FLAGS = """--headless --dump-dom --disable-gpu --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync"""


def compare_with_perf(bench: Bench, title: str, prefix: list[Word], folder: Path) -> None:
    commands: dict[str, Command] = {
        "cairn": [*prefix, folder / "cairn", "record", "--", "true"],
        "perf": [*prefix, require_program("perf"), "record", "--no-bpf-event", "--", "true"],
    }
    ours, theirs = replace(bench, work=folder).costs(commands, 3 * bench.rounds).values()
    ratio = ours.wall_s / theirs.wall_s
    figure = f"{1e3 * ours.wall_s:.0f} ms; perf {1e3 * theirs.wall_s:.0f} ms; {ratio:.2f}"
    bench.show(f"true, {title}", figure, f"{MOST_OF_PERF:.2f}", ratio <= MOST_OF_PERF)
    figure = f"{1e3 * ours.cpu_s:.0f} ms; perf {1e3 * theirs.cpu_s:.0f} ms"
    bench.show("  CPU time", f"{figure}; {ours.cpu_s / theirs.cpu_s:.2f}")


def open_folder(bench: Bench, name: str) -> Path:
    """With a copy of Cairn, since the build may be where other users cannot go."""
    folder = bench.work / name
    folder.mkdir()
    folder.chmod(0o777)
    bench.work.chmod(0o711)
    for path in [bench.cairn, *bench.build.glob("libcairn.so*")]:
        shutil.copy(path, folder)
    return folder


def recorder_seconds(bench: Bench, engine: str, program: Command) -> float:
    """The CPU time that the recorder has used by the end of a program: all but that for names."""
    script = '"$@" >/dev/null 2>&1 && cat /proc/$PPID/task/*/schedstat'
    output = bench.run([*bench.record(engine), "sh", "-c", script, "sh", *program]).stdout
    return sum(int(line.split()[0]) for line in output.splitlines()) / 1e9


def compare_sizes(bench: Bench, engine: str, programs: dict[str, Command]) -> None:
    """`true` gets the same words, so that the same readers are loaded for it."""
    for name, program in programs.items():
        small, large = bench.medians(
            {
                "small": lambda: recorder_seconds(bench, engine, ["true", *program]),
                "large": lambda: recorder_seconds(bench, engine, program),
            }
        ).values()
        figure = f"{1e3 * large:.0f} ms of CPU; for true {1e3 * small:.0f} ms"
        bench.show(
            f"{name}, {engine}",
            figure,
            f"{1e3 * MOST_ADDED_S:.0f} ms more",
            large - small <= MOST_ADDED_S,
        )


def show_page(bench: Bench, chromium: str) -> None:
    """A whole run of the browser: how long it is held back, and whether its stacks are whole."""
    page = bench.work / "page.html"
    page.write_text("<script>document.write(Array.from(Array(1e5).keys()).length)</script>")
    flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={bench.work / 'browser'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # It refuses to start as root otherwise.
    stamped = ["sh", "-c", 'date +%s.%N && "$@" >/dev/null && date +%s.%N', "sh"]
    before = time.time()
    output = bench.run([*bench.record("auto"), *stamped, chromium, *flags, page.as_uri()]).stdout
    after = time.time()
    start, end = map(float, output.split())
    figure = f"{1e3 * (start - before):.0f} ms before it, {1e3 * (after - end):.0f} ms after"
    bench.show("chromium, on a page", figure)
    report = json.loads(bench.run([bench.cairn, "report", "--json", "bench.cairn"]).stdout)
    stacks = report["stacks"]
    walked = stacks["complete"] + stacks["truncated"] + stacks["broken"]
    bench.show("  complete stacks", f"{stacks['complete'] / walked:.1%} of {walked}")


def run(bench: Bench) -> None:
    if os.geteuid() == 0:
        compare_with_perf(bench, "as root", [], open_folder(bench, "root"))
    drop: list[Word] = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]
    compare_with_perf(
        bench, "unprivileged", [] if os.geteuid() else drop, open_folder(bench, "user")
    )
    if preload := gperftools():
        cost = bench.costs({"": [*preload, "true"]}, bench.rounds)[""]
        bench.show("true, gperftools", f"{1e3 * cost.wall_s:.0f} ms, without names")

    programs: dict[str, Command] = {}
    for name in ("node", "chromium"):
        if path := find_tool(name):
            # Debian's command is a script, which runs some twenty other programs.
            binary = Path("/usr/lib") / name / name
            binary = binary if binary.is_file() else Path(path).resolve()
            programs[f"{name}, {binary.stat().st_size / 1e6:.0f} MB"] = [binary, "--version"]
    for engine in bench.engines():
        compare_sizes(bench, engine, programs)
    if chromium := shutil.which("chromium"):
        show_page(bench, chromium)
