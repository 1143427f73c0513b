"""Starts a greenlet inside a built-in function, and resumes it after that has returned."""

import greenlet

from spinning import spin


def early():
    spin(0.1)


def late():
    spin(0.1)


def task():
    early()
    MAIN.switch()
    sum(late() or 0 for _ in [0])


def starter(_):
    TASK.switch()
    spin(0.1)


MAIN, TASK = greenlet.getcurrent(), greenlet.greenlet(task)
sorted([0], key=starter)
TASK.switch()
