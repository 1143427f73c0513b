"""Measures the time that a profiler adds to a program.

The speed of a shared machine drifts by more than that from one second to the next. So two copies of
the program, one of them profiled, take turns on one processor, a batch of some tens of milliseconds
at a time, and each batch is compared with its twin.

The program's last argument is the number of batches. It prints "pid N", and then for each batch
waits for a line of input and prints "cpu_s N wall_s N".
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness import Bench, Command, parse_figures

ADDED_CPU_PERCENT = {"bpf": 3, "signal": 5}  # the most that sampling Ruby or Python may add
RUNS_PER_ROUND = 2
BATCHES, WARM_UP_BATCHES = 24, 4
RIVAL_SECONDS = 8
SYS_PIDFD_GETFD, PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 438, 0x2400, 0x2401

Figures = dict[str, float]


class Copy:
    """A running copy of the program."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.events: list[int] = []
        os.sched_setaffinity(int(self.read("pid")["pid"]), {max(os.sched_getaffinity(0))})

    def read(self, key: str) -> Figures:
        """Picks out the program's next line: a profiler may write to standard output too."""
        assert self.process.stdout
        for line in self.process.stdout:
            if line.startswith(f"{key} "):
                return parse_figures(line)
        raise RuntimeError(f"{self.process.args!r} ended early")

    def borrow_events(self) -> None:
        """The timers of the bpf engine tick on every processor, so they would slow the twin too."""
        pidfd = os.pidfd_open(self.process.pid)
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if os.readlink(link) == "anon_inode:[perf_event]":
                    fd = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, pidfd, int(link.name), 0)
                    self.events.append(fd)
        os.close(pidfd)
        self.switch_events(PERF_EVENT_IOC_DISABLE)

    def switch_events(self, request: int) -> None:
        for fd in self.events:
            fcntl.ioctl(fd, request)

    def run_batch(self) -> Figures:
        self.switch_events(PERF_EVENT_IOC_ENABLE)
        print(file=self.process.stdin, flush=True)
        figures = self.read("cpu_s")
        self.switch_events(PERF_EVENT_IOC_DISABLE)
        return figures


@contextlib.contextmanager
def start_copy(bench: Bench, command: Command) -> Iterator[Copy]:
    with subprocess.Popen(
        [*command, str(BATCHES)],
        cwd=bench.work,
        env={**os.environ, "DEBUGINFOD_URLS": ""},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        errors="replace",
    ) as process:
        copy = Copy(process)
        yield copy
        copy.switch_events(PERF_EVENT_IOC_ENABLE)
        for fd in copy.events:
            os.close(fd)
        process.communicate()


def run_twins(bench: Bench, program: Command, name: str, profiled: Command) -> Figures:
    """The median of the percentages that the profiler adds to a batch."""
    with start_copy(bench, program) as alone, start_copy(bench, profiled) as other:
        if name == "bpf":
            other.borrow_events()
        pairs = []
        for batch in range(BATCHES):
            order = (alone, other) if batch % 2 else (other, alone)
            figures = {copy: copy.run_batch() for copy in order}
            pairs.append((figures[alone], figures[other]))
    return {
        key: statistics.median(100 * (b[key] / a[key] - 1) for a, b in pairs[WARM_UP_BATCHES:])
        for key in ("cpu_s", "wall_s")
    }


def show_runs(bench: Bench, name: str, runs: list[Figures], limit: int | None) -> None:
    cpu, wall = (statistics.mean(run[key] for run in runs) for key in ("cpu_s", "wall_s"))
    error = statistics.stdev(run["cpu_s"] for run in runs) / len(runs) ** 0.5
    figure = f"{cpu:+.1f}% ± {error:.1f} CPU, {wall:+.1f}% wall time"
    if limit:
        bench.show(name, figure, f"{limit}%", cpu <= limit)
    else:
        bench.show(name, figure)


def show_added_time(
    bench: Bench, program: Command, rivals: Mapping[str, Command], limits: Mapping[str, int]
) -> None:
    """Each rival is a whole command, which runs the program."""
    perf: Command = ["perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-F", "1000"]
    commands: dict[str, Command] = {
        "perf without call graphs": [*perf, "-o", "perf.data", "--", *program],
        "an empty signal handler": [*bench.empty_handler("1000"), *program],
    }
    commands |= {engine: [*bench.record(engine), *program] for engine in bench.engines()}
    runs: dict[str, list[Figures]] = {name: [] for name in [*commands, *rivals]}
    for _ in range(RUNS_PER_ROUND * bench.rounds):
        for name, command in commands.items():
            runs[name].append(run_twins(bench, program, name, command))
    for name, command in rivals.items():  # Some take a hundred times as long.
        end = time.monotonic() + RIVAL_SECONDS
        while time.monotonic() < end or len(runs[name]) < 2:
            runs[name].append(run_twins(bench, program, name, command))
    for name in runs:
        show_runs(bench, name, runs[name], limits.get(name))
