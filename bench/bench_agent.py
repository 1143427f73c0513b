"""what the agent uses during mixed load with many short processes"""

from __future__ import annotations

import http.server
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness import WORKLOADS, Bench, Unavailable, parse_figures

SECONDS = float(os.environ.get("CAIRN_BENCH_AGENT_SECONDS", 600))
PROCESSES = round(20000 * SECONDS / 600)
CPU_PERCENT, MEMORY_MB, GROWTH_MB = 0.5, 64, 1
MB = 1e6


class Sink(http.server.BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


@dataclass
class Reading:
    time_s: float
    cpu_s: float
    own_mb: float  # resident pages, and private copies of files
    kernel_mb: float  # BPF maps and programs, and perf buffers
    peak_mb: float  # of both, since the start
    files: int


def bytes_after(key: str, text: str) -> int:
    match = re.search(rf"^{key}:\s*(\d+)( kB)?", text, re.MULTILINE)
    return int(match[1]) * (1024 if match[2] else 1) if match else 0


def read_usage(pid: int) -> Reading:
    folder = Path(f"/proc/{pid}")
    kernel = copies = 0
    descriptors = list((folder / "fd").iterdir())
    for descriptor in descriptors:
        try:
            kernel += bytes_after("memlock", (folder / "fdinfo" / descriptor.name).read_text())
            copies += descriptor.stat().st_size if "memfd:" in os.readlink(descriptor) else 0
        except FileNotFoundError:
            pass
    shared = 0  # The kernel's memory that the agent maps, some of it twice, counts once.
    for mapping in re.split(r"\n(?=[0-9a-f]+-)", (folder / "smaps").read_text()):
        if "bpf-map" in mapping or "[perf_event]" in mapping:
            shared += bytes_after("Rss", mapping)
            kernel += bytes_after("Size", mapping) if "[perf_event]" in mapping else 0
    status = (folder / "status").read_text()
    return Reading(
        time.monotonic(),
        time.clock_gettime(~pid << 3 | 2),  # as clock_getcpuclockid() makes it
        (bytes_after("VmRSS", status) - shared + copies) / MB,
        kernel / MB,
        (bytes_after("VmHWM", status) - shared + copies + kernel) / MB,
        len(descriptors),
    )


def watch(bench: Bench, url: str) -> tuple[list[Reading], float]:
    """Gives a reading for each second, and the CPU time of the load."""
    destinations = ["--dir", "agent", "--push", url, "--spool", "spool"]
    unshare = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    with subprocess.Popen(
        [*unshare, bench.cairn, "agent", "--all", "--engine", "bpf", *destinations],
        cwd=bench.work,
        env={**os.environ, "DEBUGINFOD_URLS": "", "no_proxy": "*"},
        stderr=subprocess.PIPE,
        text=True,
    ) as agent:
        try:
            if not any("profiling" in line for line in agent.stderr or ()):
                raise Unavailable("it needs root, for the bpf engine and a PID namespace")
            pid = int(Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text())
            inside = ["nsenter", f"--target={pid}", "--pid", "--mount", f"--wd={bench.work}"]
            command = [*inside, sys.executable, str(WORKLOADS / "fleet.py")]
            load = subprocess.Popen(
                [*command, str(SECONDS), str(PROCESSES)], stdout=subprocess.PIPE, text=True
            )
            readings = []
            while load.poll() is None:
                readings.append(read_usage(pid))
                time.sleep(1)
            os.kill(pid, signal.SIGTERM)
            agent.communicate()
            return readings, parse_figures(load.communicate()[0])["cpu_s"]
        finally:
            agent.kill()


def run(bench: Bench) -> None:
    with http.server.HTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        readings, load_cpu_s = watch(bench, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()

    # The first fifth warms it up. The trend is from the middle fifth to the last.
    fifth = len(readings) // 5
    first, last = readings[fifth], readings[-1]
    percent = 100 * (last.cpu_s - first.cpu_s) / (last.time_s - first.time_s)
    percent /= os.cpu_count() or 1
    bench.show("CPU, once warm", f"{percent:.2f}% of the machine", "0.5%", percent < CPU_PERCENT)
    peak = max(reading.peak_mb for reading in readings)
    figure = f"{peak:.1f} MB, {last.kernel_mb:.1f} MB in the kernel"
    bench.show("memory at its peak", figure, f"{MEMORY_MB} MB", peak < MEMORY_MB)

    parts = [readings[i * fifth : (i + 1) * fifth] for i in range(5)]
    medians = [statistics.median(r.own_mb + r.kernel_mb for r in part) for part in parts]
    figure = " ".join(f"{median:.1f}" for median in medians) + " MB"
    bench.show("memory, by fifths", figure, "no trend", medians[4] - medians[2] < GROWTH_MB)
    bench.show("open files, by fifths", " ".join(str(part[-1].files) for part in parts))

    report = json.loads(bench.run([bench.cairn, "report", "--json", "agent"]).stdout)
    stacks = report["stacks"]
    whole = stacks["complete"] / (stacks["complete"] + stacks["truncated"] + stacks["broken"])
    seen = report["samples"] * report["period_ns"] / 1e9 / load_cpu_s
    figure = f"{seen:.0%} of its CPU time, {whole:.1%} whole"
    bench.show(f"load of {PROCESSES} processes", f"{figure}, {report['lost']} lost")
