"""Stops in many kinds of code, and prints the stacks that Python itself sees there."""

import asyncio
import contextlib
import functools
import json
import sys
import threading
import traceback

from spinning import spin

STACKS = []


def checkpoint():
    codes = [frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(1))][::-1]
    stack = []
    for code, entry in zip(codes, traceback.extract_stack(sys._getframe(1))):
        stack.append([getattr(code, "co_qualname", entry.name), entry.filename, entry.lineno])
    STACKS.append(stack)
    spin(0.02)
    return 1


def decorated(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)

    return wrapper


class Base:
    checkpoint()

    def __init__(self, stops=False):
        if stops:
            checkpoint()

    def inherited(self):
        def nested():
            checkpoint()

        nested()

    @property
    def value(self):
        return checkpoint()

    @staticmethod
    @decorated
    def static():
        return max(
            0,
            checkpoint(),
            2,
        )

    class Inner:
        def __add__(self, other):
            return checkpoint()


class Derived(Base):
    pass


def construct():
    """Often enough for the interpreter to specialize the call."""
    for number in range(200):
        Base(number == 199)


def produce():
    try:
        yield checkpoint()
        yield 2
    except KeyError:
        yield checkpoint()


def delegate():
    yield from produce()


def throw_in():
    generator = delegate()
    next(generator)
    generator.throw(KeyError())


@contextlib.contextmanager
def managed():
    try:
        yield
    finally:
        checkpoint()


async def inner():
    await asyncio.sleep(0)
    checkpoint()


async def outer():
    await asyncio.gather(inner(), inner())
    await inner()


def recurse(depth):
    return recurse(depth - 1) if depth else checkpoint()


def größe():
    return 大小()


def 大小():
    return 𐐀()


def 𐐀():
    return checkpoint()


class Text(str):
    """Its instances keep their characters apart from the object."""


def run_generated():
    # Long enough for large steps between lines, and for a line table of several kilobytes.
    source = "x = [len('a'), 2]\n" * 1200 + "\n" * 700 + "checkpoint()\n"
    code = compile(source, "générée.py", "exec")
    exec(code)
    exec(code.replace(co_filename=Text("subclass.py")))


def main():
    Derived().inherited()
    Derived().value
    Base.static()
    Base.Inner() + 1
    construct()
    throw_in()
    sum(checkpoint() for _ in "a")
    [checkpoint() for _ in "a"]
    sorted("a", key=lambda _: checkpoint())
    with managed():
        pass
    asyncio.run(outer())
    recurse(60)
    größe()
    run_generated()
    thread = threading.Thread(target=recurse, args=(2,))
    thread.start()
    thread.join()
    json.dump(STACKS, sys.stdout)


main()
