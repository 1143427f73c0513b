"""the time that sampling at 1,000 Hz adds to a Python program"""

from __future__ import annotations

from added_time import ADDED_CPU_PERCENT, show_added_time
from harness import WORKLOADS, Bench, Command, find_tool, require_program


def run(bench: Bench) -> None:
    program: Command = [require_program("/usr/bin/python3"), WORKLOADS / "python_mix.py"]
    rivals: dict[str, Command] = {}
    if py_spy := find_tool("py-spy"):
        # It sometimes fails after the program has ended and the profile is written.
        tolerant = ["sh", "-c", '"$@" || true', "sh"]
        options = ["--native", "--rate", "1000", "--format", "raw", "--output", "py-spy.txt"]
        rivals["py-spy --native"] = [*tolerant, py_spy, "record", *options, "--", *program]
    show_added_time(bench, program, rivals, ADDED_CPU_PERCENT)
