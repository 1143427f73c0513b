"""libcairn as others build against it: its header, its symbols, its packages, its compatibility."""

import fnmatch
import json
import os
import re
import shutil

import pytest

from libcairn import INCLUDE, LINKAGES, linked, marker_counts, markers_by_name
from support import BUILD, ROOT, Recording, cairn, compile_program, run

FIRST_RELEASE = ROOT / "tests/compatibility/0.1"
LABELS = "handler,,app.lua:12\neval now,Script,:0\nouter,,:0\n"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
COMPILERS = {
    "gcc": ["gcc", "-std=c11"],
    "clang": ["clang", "-std=c11"],
    "g++": ["g++", "-std=c++17", "-xc++"],
    "clang++": ["clang++", "-std=c++17", "-xc++"],
}


@pytest.fixture
def source(work):
    """A program that uses the whole API, away from the old header."""
    return shutil.copy(FIRST_RELEASE / "program.c", work)


def needed_libraries(path):
    return re.findall(r"NEEDED.*\[(.*)\]", run(["readelf", "-d", path]).stdout)


def defined_symbols(*arguments):
    rows = map(str.split, run(["nm", "--defined-only", *arguments]).stdout.splitlines())
    return {row[2] for row in rows if len(row) == 3}


def test_the_shared_library_links_libc_alone():
    assert needed_libraries(BUILD / "libcairn.so") == ["libc.so.6"]


def test_only_what_is_listed_is_exported():
    script = re.sub(r"/\*.*?\*/", "", (ROOT / "src/lib/libcairn.map").read_text())
    listed = re.findall(r"([\w*]+);", script.partition("local:")[0])
    api = set(re.findall(r"CAIRN_API .*?(cairn_\w+)\(", (ROOT / "include/cairn.h").read_text()))
    api.add("cairn_labels_v1_of_thread_")  # for the header's inline code
    exported = defined_symbols("-D", BUILD / "libcairn.so")
    assert exported == {name for entry in listed for name in fnmatch.filter(exported, entry)}
    assert {name for name in exported if name.startswith("cairn_")} == api | {
        "cairn_shared_sampler"
    }
    assert defined_symbols("-g", BUILD / "libcairn.a") == api | {"pthread_create"}


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_header_is_clean(source, work, compiler):
    command = [*COMPILERS[compiler], *STRICT, "-O2", INCLUDE, source, "-o", work / "program"]
    run([*command, *LINKAGES["shared"]])
    assert run([work / "program"], cwd=work).stdout == LABELS


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_everything_compiles_away(source, work, compiler, level):
    flags = [*STRICT, level, "-DCAIRN_DISABLE", INCLUDE]
    run([*COMPILERS[compiler], *flags, source, "-o", work / "program"])
    assert not re.search(r" cairn_", run(["nm", "-C", work / "program"]).stdout)
    assert run([work / "program"], cwd=work).stdout == ""
    assert not list(work.glob("*.cairn"))


@pytest.fixture
def prefix(work):
    if not os.access(BUILD, os.W_OK):
        pytest.skip("CMake installs only from a build folder that it can write to")
    # With a component named, the manifest of a real installation is left as it is.
    run(["cmake", "--install", BUILD, "--prefix", work / "prefix", "--component", "Unspecified"])
    return work / "prefix"


@pytest.mark.parametrize("is_static", [False, True])
def test_linking_through_pkg_config(prefix, source, work, is_static):
    (description,) = prefix.rglob("cairn.pc")
    query = ["pkg-config", "--cflags", "--libs", *["--static"] * is_static, "cairn"]
    flags = run(query, env={"PKG_CONFIG_PATH": str(description.parent)}).stdout.split()
    built = compile_program(work, work / "program.c", *flags, *["-static"] * is_static)
    assert ("libcairn.so.0" in needed_libraries(built)) != is_static
    variables = {"LD_LIBRARY_PATH": str(description.parents[1])}
    assert run([built], cwd=work, env=variables).stdout == LABELS


def test_linking_through_find_package(prefix, source, work):
    (work / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.20)
        project(outside C)
        find_package(cairn 0.1 REQUIRED)
        foreach(library cairn cairn_static)
            add_executable(with_${library} program.c)
            target_link_libraries(with_${library} cairn::${library})
        endforeach()
        """
    )
    run(["cmake", "-S", work, "-B", work / "build", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}"])
    run(["cmake", "--build", work / "build"])
    for name, is_shared in ("with_cairn", True), ("with_cairn_static", False):
        assert ("libcairn.so.0" in needed_libraries(work / "build" / name)) == is_shared
        assert run([work / "build" / name], cwd=work).stdout == LABELS


def assert_is_what_the_program_saves(recording):
    assert marker_counts(recording) == {"read": 1, "instant": 1, "since": 1, "pair": 1}
    read = markers_by_name(recording)["read"]
    assert (read["thread"], read["category"], read["data"]["size"]) == ("first", "Disk", 4096)
    assert read["stack"][-3:] == ("outer", "eval now", "handler")
    report = recording.report("--tag", "tag")
    assert report["samples"] > 0 and report["counters"][0]["last"] == 7


def test_a_program_built_with_the_first_header_runs(work):
    built = compile_program(work, FIRST_RELEASE / "program.c", *LINKAGES["shared"])
    assert run([built], cwd=work).stdout == LABELS
    assert_is_what_the_program_saves(Recording(work / "saved.cairn"))


def test_files_of_the_first_release_can_be_read(program, work):
    shutil.copy(FIRST_RELEASE / "saved.cairn", work)
    assert_is_what_the_program_saves(Recording(work / "saved.cairn"))

    path, labels = FIRST_RELEASE / "backtrace.bin", ["handler", "eval now", "outer"]
    shown = json.loads(cairn("backtrace", "--json", path).stdout)
    assert shown["status"] == "complete"
    assert [frame["name"] for frame in shown["frames"][:3]] == labels
    lines = run([linked(program, "library_traces.c"), "deserialize", path]).stdout.splitlines()
    assert [line.partition("|")[0] for line in lines[:4]] == ["status 0", *labels]
