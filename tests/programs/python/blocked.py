"""Threads that wait in built-in functions until standard input ends."""

import select
import sys
import threading
import time

lock = threading.Lock()


def locking():
    with lock:
        pass


def polling():
    select.epoll().poll()


def sleeping():
    time.sleep(600)


lock.acquire()
for target in (locking, polling, sleeping):
    threading.Thread(target=target, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
