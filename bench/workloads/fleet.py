"""A host's mixed load for some seconds: two interpreters that stay, and many short processes."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

RUBY = 'loop { 4000.times.map { |i| "row #{i}".upcase }.sort.join.hash; sleep 0.01 }'
PYTHON = """
import json, re, time
while True:
    exec(f"def made_{time.time_ns()}(rows): return json.dumps(rows)", names := {"json": json})
    for _ in range(5):
        re.findall(r"\\d+", list(names.values())[-1]([{"id": i} for i in range(1000)]))
    time.sleep(0.01)
"""
SHORT = [
    ["true"],
    ["sh", "-c", "i=0; while [ $i -lt 8000 ]; do i=$((i + 1)); done"],
    ["cat", "/proc/self/maps"],
    ["awk", "BEGIN { for (i = 0; i < 200000; i++) sum += sqrt(i) }"],
    ["ls", "-lR", "/usr/include/linux"],
    ["date"],
    ["gzip", "-c", "/bin/ls"],
    ["sort", "/etc/services"],
    ["sha256sum", "/bin/bash"],
]
EVERY_PYTHON, EVERY_NEW_FILE = 100, 33


def run_short(number: int) -> None:
    command = SHORT[number % len(SHORT)]
    copy = Path(f"built-{number}")  # As in a build, a program is made, run once and removed.
    if number % EVERY_PYTHON == 0:
        command = [sys.executable, "-c", "import json; json.dumps(list(range(100000)))"]
    elif number % EVERY_NEW_FILE == 0:
        command = [shutil.copy("/bin/gzip", copy.absolute()), "-c", "/bin/ls"]
    subprocess.run(command, stdout=subprocess.DEVNULL)
    copy.unlink(missing_ok=True)


def main() -> None:
    seconds, count = float(sys.argv[1]), int(sys.argv[2])
    commands = [[sys.executable, "-c", PYTHON]]
    commands += [["ruby", "-e", RUBY]] if shutil.which("ruby") else []
    services = [subprocess.Popen(command) for command in commands]
    start = time.monotonic()
    for number in range(count):
        time.sleep(max(0, start + seconds * number / count - time.monotonic()))
        run_short(number)
    for service in services:
        service.kill()
        service.wait()
    times = os.times()
    print("cpu_s", times.user + times.system + times.children_user + times.children_system)


if __name__ == "__main__":
    main()
