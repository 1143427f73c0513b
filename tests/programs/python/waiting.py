"""One thread sleeps, one waits for a lock, and two take turns at the interpreter's."""

import threading
import time

lock = threading.Lock()


def napping():
    time.sleep(60)


def locked_out():
    lock.acquire()


def competing(end):
    while time.monotonic() < end:
        sum(range(100))


lock.acquire()
for target in (napping, locked_out):
    threading.Thread(target=target, daemon=True).start()
end = time.monotonic() + 0.5
rival = threading.Thread(target=competing, args=(end,))
rival.start()
competing(end)
rival.join()
