"""Does ordinary work in Python and its built-ins, and prints the time that each batch took.

usage: python_mix.py BATCHES
Each batch waits for a line of input, or its end.
"""

import ast
import difflib
import inspect
import json
import os
import sys
import time
import zlib

SOURCE = inspect.getsource(difflib)


def work() -> None:
    tree = ast.parse(SOURCE)
    lines = ast.unparse(tree).splitlines()
    changes = list(difflib.unified_diff(SOURCE.splitlines(), lines))
    zlib.compress(json.dumps(sorted(changes), indent=1).encode())


print("pid", os.getpid(), flush=True)
for _ in range(int(sys.argv[1])):
    sys.stdin.readline()
    cpu_start, wall_start = time.process_time(), time.monotonic()
    work()
    cpu_s, wall_s = time.process_time() - cpu_start, time.monotonic() - wall_start
    print("cpu_s", cpu_s, "wall_s", wall_s, flush=True)
