"""Prints which share of two threads' CPU time went to the one that works outside the lock."""

import os
import threading
import time
import zlib

from spinning import repeat, spin

DATA = os.urandom(200_000).hex().encode()
SECONDS = {}


def compressing():
    repeat(0.9, lambda: zlib.compress(DATA))
    SECONDS["zlib"] = time.thread_time()


def counting():
    spin(0.6)
    SECONDS["python"] = time.thread_time()


threads = [threading.Thread(target=target) for target in (compressing, counting)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(SECONDS["zlib"] / sum(SECONDS.values()))
