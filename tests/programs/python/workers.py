"""Works in a thread, in a forked child and at the end of a deep recursion."""

import os
import sys
import threading

from spinning import spin


def leaf():
    spin(0.15)


def in_thread():
    leaf()


def in_child():
    leaf()


def descend(depth):
    return descend(depth - 1) if depth else leaf()


spin(0.05)
if os.fork() == 0:
    in_child()
    sys.exit()
thread = threading.Thread(target=in_thread)
thread.start()
descend(800)
thread.join()
sys.exit(os.wait()[1])
