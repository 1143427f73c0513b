"""What the benchmarks share: building workloads, running them in turns, and reporting."""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORKLOADS = ROOT / "bench" / "workloads"

Word = str | Path
Command = Sequence[Word]


class Unavailable(Exception):
    """A benchmark cannot run here; the message says what it lacks."""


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

    def compile(self, name: str, *flags: Word) -> Path:
        program = self.work / name
        source = WORKLOADS / f"{name}.c"
        self.run(["gcc", "-O2", "-fomit-frame-pointer", source, "-o", program, *flags])
        return program

    def record(self, engine: str, *options: Word) -> list[Word]:
        """The words that go before a command to record it into bench.cairn."""
        return [self.cairn, "record", "--engine", engine, "-o", "bench.cairn", *options, "--"]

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


def require_program(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise Unavailable(f"{name} is not installed")
    return path


def parse_figures(text: str) -> dict[str, float]:
    """Reads "name value name value ..."."""
    words = text.split()
    return {name: float(value) for name, value in zip(words[::2], words[1::2])}
