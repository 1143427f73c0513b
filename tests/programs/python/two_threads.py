"""Keeps two threads busy, one of them outside the interpreter lock, until a file appears."""

import os
import sys
import threading
import zlib


def is_running():
    return not os.path.exists(sys.argv[1])


def pack():
    data = os.urandom(1 << 20)
    while is_running():
        zlib.compress(data)


def count():
    while is_running():
        total = 0
        # Longer than the switch interval, or the other thread may wait for the lock for seconds.
        for number in range(1_000_000):
            total += number


print("said at the start", flush=True)
threading.Thread(target=pack).start()
count()
print("said at the end", file=sys.stderr)
sys.exit(3)
