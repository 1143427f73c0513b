"""from the command to a report with names, for g++, beside perf and gperftools"""

from __future__ import annotations

import time

from harness import WORKLOADS, Bench, Command, Word, column_medians, gperftools, require_program

MOST_OF_PERF = 1 / 5
LEAST_TIMES_SMALLER = 500
MOST_ROUNDS = 3
TIMED = ["sh", "-c", 'date +%s.%N >job; "$@" && date +%s.%N >>job', "sh"]
JOB: Command = ["g++", "-O2", "-std=c++17", "-c", WORKLOADS / "templates.cpp"]


def waiting(bench: Bench, record: Command, report: Command) -> float:
    """The seconds of both commands, less those of the job."""
    start = time.monotonic()
    bench.cost(record)
    bench.cost(report)
    total = time.monotonic() - start
    job_start, job_end = map(float, (bench.work / "job").read_text().split())
    return total - (job_end - job_start)


def run(bench: Bench) -> None:
    perf = require_program("perf")
    options = ["--no-bpf-event", "-F", "1000", "--call-graph", "dwarf,65528", "-o", "perf.data"]
    tools: dict[str, tuple[Command, Command]] = {
        "perf": ([perf, "record", *options, "--", *TIMED, *JOB], [perf, "report", "--no-inline"]),
        "cairn": ([*bench.record("auto"), *TIMED, *JOB], [bench.cairn, "report", "bench.cairn"]),
    }
    if preload := gperftools():
        compiler = bench.run(["g++", "-print-prog-name=cc1plus"]).stdout.strip()
        # Each process writes a file of its own, and the compiler's is the largest.
        script = 'google-pprof --text "$0" "$(ls -S gperftools.prof* | head -1)"'
        report: list[Word] = ["sh", "-c", script, compiler]
        tools["gperftools"] = ([*TIMED, *preload, *JOB], report)

    rounds = range(min(bench.rounds, MOST_ROUNDS))
    turns = [[waiting(bench, *commands) for commands in tools.values()] for _ in rounds]
    times = dict(zip(tools, column_medians(turns)))
    ratio = times["cairn"] / times["perf"]
    figure = f"{times['cairn']:.2f} s; perf {times['perf']:.2f} s; {ratio:.2f}"
    bench.show("waiting outside the job", figure, f"{MOST_OF_PERF}", ratio <= MOST_OF_PERF)
    if "gperftools" in times:
        bench.show("  with gperftools", f"{times['gperftools']:.2f} s, for one process")

    ours, theirs = ((bench.work / name).stat().st_size for name in ("bench.cairn", "perf.data"))
    figure = f"{ours / 1e3:.0f} KB; perf {theirs / 1e6:.0f} MB; {theirs // ours} times"
    bench.show(
        "size of the file", figure, f"{LEAST_TIMES_SMALLER}", theirs >= LEAST_TIMES_SMALLER * ours
    )
    for path in bench.work.glob("perf.data*"):
        path.unlink()
