"""Makes and frees code without pause, so that its addresses and those of its names are reused.

Each piece of code calls the one of the lasting functions that its name and its file end in.
"""

import marshal
import types

from spinning import spin


def lasting_0():
    spin(0.001)


def lasting_1():
    spin(0.001)


def lasting_2():
    spin(0.001)


def serialized(number):
    module = compile(f"def brief_{number}(): lasting_{number}()", f"file_{number}", "exec")
    return marshal.dumps(module.co_consts[0])


PIECES = [serialized(number) for number in range(3)]
for turn in range(300):
    types.FunctionType(marshal.loads(PIECES[turn % 3]), globals())()
