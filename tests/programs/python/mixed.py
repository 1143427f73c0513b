"""Spends time in built-in functions, in the collector, and in Python that C has called."""

import ctypes
import gc
import math
import random
import zlib

from spinning import repeat, spin

SECONDS = 0.1
WORDS = [f"{random.getrandbits(32):x}" for _ in range(20_000)]
TEXT = " ".join(WORDS)


def score(word):
    spin(0.001)
    return word


def rank():
    sorted(WORDS[:50], key=score)


def order():
    WORDS[:].sort()


def split():
    TEXT.split()


def pack():
    zlib.compress(TEXT.encode(), 9)


def multiply():
    math.factorial(10_000)


def produce():
    yield spin(SECONDS) or 0


def consume():
    sum(produce())


def compare(left, right):
    spin(SECONDS)
    return 0


def call_c():
    array = (ctypes.c_int * 2)()
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort(array, len(array), ctypes.sizeof(ctypes.c_int), callback)


class Cycle:
    def __init__(self):
        self.cycle = self

    def __del__(self):
        spin(SECONDS)


def finalize():
    Cycle()
    gc.collect()


def allocate():
    return [[] for _ in range(200_000)]


def run():
    for function in (rank, order, split, pack, multiply, allocate):
        repeat(SECONDS, function)
    consume()
    call_c()
    finalize()


run()
