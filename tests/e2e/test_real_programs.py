"""Stripped programs of the distribution, which are built without frame pointers."""

from support import ROOT, record

WORKLOADS = ROOT / "bench" / "workloads"


def assert_nearly_all_complete(recording, *processes):
    report = recording.report()
    assert recording.complete_share() >= 0.99, report["faults"][:5]
    assert report["samples"] > 200 and report["lost"] == 0 and report["notes"] == []
    assert report["trust"]["none"] == 0
    assert set(processes) <= {thread["process"] for thread in report["threads"]}


def test_sqlite(work, engine):
    query = (WORKLOADS / "query.sql").read_text()
    recording = record(work, ["sqlite3", ":memory:"], engine, input=query)
    assert_nearly_all_complete(recording, "sqlite3")
    assert recording.stacks().share("sqlite3_step", "sqlite3VdbeExec") > 0.8


def test_the_cpp_compiler(work, engine):
    source = (WORKLOADS / "templates.cpp").read_text()
    command = ["g++", "-std=c++17", "-c", "-xc++", "-", "-o", "templates.o"]
    assert_nearly_all_complete(record(work, command, engine, input=source), "cc1plus", "as")


def test_a_build_of_many_small_files(work, engine):
    for number in range(100):
        (work / f"{number}.c").write_text(f"int f{number}(int x) {{ return x * {number}; }}\n")
    (work / "Makefile").write_text("all: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    recording = record(work, ["make", "-j2"], engine, env={"MAKEFLAGS": ""})
    assert len(list(work.glob("*.o"))) == 100
    assert_nearly_all_complete(recording, "make", "cc1", "as")
