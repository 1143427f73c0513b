"""Keeps a thread busy for an amount of its own CPU time, however loaded the machine is."""

from time import thread_time


def spin(seconds):
    end = thread_time() + seconds
    while thread_time() < end:
        count = 0
        while count < 2000:
            count += 1


def repeat(seconds, function):
    end = thread_time() + seconds
    while thread_time() < end:
        function()
