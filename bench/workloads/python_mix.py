"""Does ordinary work in Python and its built-ins, and prints the time that each batch took.

usage: python_mix.py BATCHES
"""

import ast
import difflib
import inspect
import json
import sys
import time
import zlib

SOURCE = inspect.getsource(difflib)


def work() -> None:
    tree = ast.parse(SOURCE)
    lines = ast.unparse(tree).splitlines()
    changes = list(difflib.unified_diff(SOURCE.splitlines(), lines))
    zlib.compress(json.dumps(sorted(changes), indent=1).encode())


for _ in range(int(sys.argv[1])):
    cpu_start, wall_start = time.process_time(), time.monotonic()
    work()
    print("cpu_s", time.process_time() - cpu_start, "wall_s", time.monotonic() - wall_start)
