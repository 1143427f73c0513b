"""the share of stacks that reach the root, in stripped programs without frame pointers"""

from __future__ import annotations


from harness import WORKLOADS, Bench, Command, require_program

TINY_FILES = 100


def run(bench: Bench) -> None:
    for number in range(TINY_FILES):
        (bench.work / f"tiny{number}.c").write_text(f"int f(int x) {{ return x * {number}; }}\n")
    objects = [f"tiny{number}.o" for number in range(TINY_FILES)]
    programs: dict[str, Command] = {
        "sqlite3": [require_program("sqlite3"), ":memory:", f".read '{WORKLOADS / 'query.sql'}'"],
        "g++": ["g++", "-O2", "-std=c++17", "-c", WORKLOADS / "templates.cpp"],
        "make -j2": ["make", "-s", "-B", "-j2", *objects],
    }

    for engine in bench.engines():
        for name, command in programs.items():
            bench.show_whole_stacks(name, engine, command)
