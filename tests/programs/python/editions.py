"""Runs editions of one function in turn, each at the addresses of the one before.

They differ only in the line of their call, which the middle of a long line table tells.
"""

import sys
import types

from spinning import spin

FILLER = " a = 1\n" * 100
TABLE = "co_linetable" if sys.version_info >= (3, 10) else "co_lnotab"


def from_line_102():
    spin(0.003)


def from_line_103():
    spin(0.003)


def compiled(middle):
    source = f"def edited(callee):\n{FILLER}{middle}{FILLER}"
    return compile(source, "edited.py", "exec").co_consts[0]


CODES = [compiled(" callee()\n\n"), compiled("\n callee()\n")]
TABLES = [bytearray(getattr(code, TABLE)) for code in CODES]
for turn in range(100):
    code = CODES[0].replace(**{TABLE: bytes(TABLES[turn % 2])})
    types.FunctionType(code, globals())([from_line_102, from_line_103][turn % 2])
    del code
