"""What the benchmarks share: building workloads, running them in turns, and reporting."""

from __future__ import annotations

import ctypes.util
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORKLOADS = ROOT / "bench" / "workloads"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLS = Path(os.environ.get("CAIRN_TEST_TOOLS") or CACHE / "cairn-test-tools")
LEAST_SHARE_PERCENT = 99

Word = str | Path
Command = Sequence[Word]


class Unavailable(Exception):
    """A benchmark cannot run here; the message says what it lacks."""


@dataclass
class Cost:
    """Of a command with its descendants."""

    wall_s: float
    cpu_s: float
    peak_bytes: float


@dataclass
class Bench:
    build: Path
    work: Path
    rounds: int
    missed: list[str] = field(default_factory=list)

    @property
    def cairn(self) -> Path:
        return self.build / "cairn"

    def run(self, command: Command) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            command,
            cwd=self.work,
            env={**os.environ, "DEBUGINFOD_URLS": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if result.returncode:
            raise RuntimeError(f"{command[0]} exited with {result.returncode}: {result.stderr}")
        return result

    def cost(self, command: Command) -> Cost:
        """Runs a command, and discards its output."""
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            start = time.monotonic()
            process = subprocess.Popen(
                command,
                cwd=self.work,
                env={**os.environ, "DEBUGINFOD_URLS": ""},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            wall_s = time.monotonic() - start
            if process.returncode:
                log.seek(0)
                raise RuntimeError(f"{command[0]} failed: {log.read()}")
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)

    def costs(self, commands: Mapping[str, Command], rounds: int) -> dict[str, Cost]:
        """The medians of commands that are run in turns."""
        turns = [[self.cost(command) for command in commands.values()] for _ in range(rounds)]
        return {
            name: Cost(*column_medians([astuple(cost) for cost in costs]))
            for name, costs in zip(commands, zip(*turns))
        }

    def compile(self, name: str, *flags: Word) -> Path:
        program = self.work / name
        source = WORKLOADS / f"{name}.c"
        self.run(["gcc", "-O2", "-fomit-frame-pointer", source, "-o", program, *flags])
        return program

    def record(self, engine: str, *options: Word) -> list[Word]:
        """The words that go before a command to record it into bench.cairn."""
        return [self.cairn, "record", "--engine", engine, "-o", "bench.cairn", *options, "--"]

    def empty_handler(self, rate: str) -> list[Word]:
        """The words that go before a command to give it the signals of the signal engine alone."""
        library = self.compile("empty_handler", "-shared", "-fPIC", "-D_GNU_SOURCE")
        return ["env", f"RATE={rate}", f"LD_PRELOAD={library}"]

    def engines(self) -> list[str]:
        """Those that work for this user."""
        try:
            self.run([*self.record("bpf"), "true"])
        except RuntimeError:
            print("  (the bpf engine is left out: it needs root)")
            return ["signal"]
        return ["bpf", "signal"]

    def medians(self, measures: Mapping[str, Callable[[], float]]) -> dict[str, float]:
        """Takes the measures in turns, so that a noisy spell falls on all of them alike."""
        results: dict[str, list[float]] = {name: [] for name in measures}
        for _ in range(self.rounds):
            for name, measure in measures.items():
                results[name].append(measure())
        return {name: statistics.median(values) for name, values in results.items()}

    def show(self, name: str, figure: str, target: str = "", is_met: bool = True) -> None:
        verdict = f"{'meets' if is_met else 'MISSES'} {target}" if target else ""
        print(f"  {name:<34}{figure:<38}{verdict}".rstrip(), flush=True)
        if not is_met:
            self.missed.append(name)

    def show_share(self, name: str, count: int, total: int, remark: str = "") -> None:
        """For what has to hold of nearly all stacks or frames."""
        percent = 100 * count / total
        figure = f"{percent:.2f}% of {total}{remark}"
        self.show(name, figure, f"{LEAST_SHARE_PERCENT}%", percent >= LEAST_SHARE_PERCENT)

    def show_whole_stacks(self, name: str, engine: str, command: Command) -> None:
        """Records a command into bench.cairn. Samples without a user stack are left out."""
        log = self.run([*self.record(engine, "-v"), *command]).stderr
        report = json.loads(self.run([self.cairn, "report", "--json", "bench.cairn"]).stdout)
        walked = sum(report["stacks"][end] for end in ("complete", "truncated", "broken"))
        copied = int(re.findall(r"(\d+) of \d+ samples needed a copy", log)[0])
        remark = f"; {copied / walked:.1%} copied"
        self.show_share(f"{name}, {engine}", report["stacks"]["complete"], walked, remark)


def column_medians(rows: Sequence[Sequence[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rows)]


def gperftools() -> list[Word] | None:
    """The words that go before a command to have gperftools write gperftools.prof."""
    library = ctypes.util.find_library("profiler")
    if not library or not shutil.which("google-pprof"):
        print("  (gperftools is left out: it is not installed)")
        return None
    settings = ["CPUPROFILE=gperftools.prof", "CPUPROFILE_FREQUENCY=1000"]
    return ["env", f"LD_PRELOAD={library}", *settings]


def find_tool(name: str) -> str | None:
    """A program on the PATH or from scripts/install-test-tools. Says so if there is none."""
    path = shutil.which(name) or shutil.which(name, path=TOOLS / name / "bin")
    if not path:
        print(f"  ({name} is left out: it is not installed)")
    return path


def require_program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise Unavailable(f"{name} is not installed")
    return path


def parse_figures(text: str) -> dict[str, float]:
    """Reads "name value name value ..."."""
    words = text.split()
    return {name: float(value) for name, value in zip(words[::2], words[1::2])}
