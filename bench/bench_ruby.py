"""the time that sampling at 1,000 Hz adds to a Ruby program"""

from __future__ import annotations

from added_time import ADDED_CPU_PERCENT, show_added_time
from harness import WORKLOADS, Bench, Command, find_tool, require_program


def run(bench: Bench) -> None:
    program: Command = [require_program("ruby"), WORKLOADS / "markup.rb"]
    rivals: dict[str, Command] = {}
    if find_tool("stackprof"):
        rivals["stackprof"] = [*program, "stackprof"]
    if rbspy := find_tool("rbspy"):
        outputs = ["--file", "rbspy.txt", "--format", "collapsed", "--raw-file", "rbspy.gz"]
        options = ["--silent", "--no-drop-root", "--rate", "1000", *outputs]
        rivals["rbspy"] = [rbspy, "record", *options, "--", *program]
    show_added_time(bench, program, rivals, ADDED_CPU_PERCENT)
