"""Checks files of the Firefox Profiler: their structure, and what its own client finds in them."""

import contextlib
import gzip
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter

import pytest

from support import TOOLS

COLUMNS = {
    "stackTable": "frame prefixOffset",
    "frameTable": "func address inlineDepth category subcategory nativeSymbol line column "
    "innerWindowID originalLocation",
    "funcTable": "name isJS relevantForJS resource source lineNumber columnNumber originalLocation",
    "resourceTable": "type lib name host",
    "nativeSymbols": "libIndex address name functionSize",
    "sources": "id filename startLine startColumn sourceMapURL content",
    "sourceLocationTable": "source line column",
    "samples": "stack timeDeltas weight threadCPUDelta",
    "markers": "name startTime endTime phase category data",
}

# For each column of indexes: the table that it points into, and its value for "none", if any.
REFERENCES = {
    ("stackTable", "frame"): ("frameTable",),
    ("frameTable", "func"): ("funcTable",),
    ("frameTable", "category"): ("categories",),
    ("frameTable", "nativeSymbol"): ("nativeSymbols", None),
    ("funcTable", "name"): ("stringArray",),
    ("funcTable", "resource"): ("resourceTable", -1),
    ("funcTable", "source"): ("sources", None),
    ("resourceTable", "lib"): ("libs",),
    ("resourceTable", "name"): ("stringArray",),
    ("nativeSymbols", "libIndex"): ("libs",),
    ("nativeSymbols", "name"): ("stringArray",),
    ("sources", "filename"): ("stringArray",),
    ("samples", "stack"): ("stackTable",),
    ("markers", "name"): ("stringArray",),
    ("markers", "category"): ("categories",),
}


def load(path):
    """Read a file, and check it. The viewer accepts many mistakes, and then shows wrong totals."""
    data = path.read_bytes()
    profile = json.loads((gzip.decompress(data) if path.suffix == ".gz" else data).decode())
    check_meta(profile["meta"])
    check_shared(profile)
    threads = profile["threads"]
    assert threads and len({str(thread["tid"]) for thread in threads}) == len(threads)
    for thread in threads:
        check_thread(profile, thread)
    return profile


def check_meta(meta):
    assert (meta["preprocessedProfileVersion"], meta["version"]) == (66, 34)
    assert meta["symbolicated"] is True
    assert meta["interval"] > 0
    assert meta["sampleUnits"]["threadCPUDelta"] == "\u00b5s"
    assert any(category["color"] == "grey" for category in meta["categories"])
    assert all(category["subcategories"][0] == "Other" for category in meta["categories"])


def check_table(profile, name, table):
    targets = {**profile["shared"], **profile["meta"], "libs": profile["libs"]}
    for column in COLUMNS[name].split():
        assert len(table[column]) == table["length"], (name, column)
        if (name, column) not in REFERENCES:
            continue
        target_name, *absent = REFERENCES[name, column]
        target = targets[target_name]
        count = len(target) if isinstance(target, list) else target["length"]
        assert all(index in absent or 0 <= index < count for index in table[column]), (name, column)


def check_shared(profile):
    shared, categories = profile["shared"], profile["meta"]["categories"]
    for name in COLUMNS.keys() - {"samples", "markers"}:
        check_table(profile, name, shared[name])
    assert all(re.fullmatch("[0-9A-F]{32}0", lib["breakpadId"]) for lib in profile["libs"])

    frames, stacks = shared["frameTable"], shared["stackTable"]
    assert all(-1 <= address < 2**31 for address in frames["address"])
    for category, subcategory in zip(frames["category"], frames["subcategory"]):
        assert 0 <= subcategory < len(categories[category]["subcategories"])
    for row, (frame, offset) in enumerate(zip(stacks["frame"], stacks["prefixOffset"])):
        assert 0 <= offset <= row
        if frames["inlineDepth"][frame]:
            outer = stacks["frame"][row - offset]
            assert frames["inlineDepth"][outer] == frames["inlineDepth"][frame] - 1
            assert frames["address"][outer] == frames["address"][frame]
            assert frames["nativeSymbol"][outer] == frames["nativeSymbol"][frame]


def check_thread(profile, thread):
    assert isinstance(thread["pid"], str)
    check_table(profile, "samples", thread["samples"])
    check_table(profile, "markers", thread["markers"])
    assert all(delta >= 0 for delta in thread["samples"]["timeDeltas"])
    assert all(weight >= 1 for weight in thread["samples"]["weight"])
    schemas = {schema["name"] for schema in profile["meta"]["markerSchema"]}
    assert all(data["type"] in schemas for data in thread["markers"]["data"])


def stacks_of(profile):
    """The weight of each stack, as a tuple of names from the root."""
    shared = profile["shared"]
    table = shared["stackTable"]
    names = [shared["stringArray"][name] for name in shared["funcTable"]["name"]]

    def path(row):
        rows = [row]
        while table["prefixOffset"][rows[-1]]:
            rows.append(rows[-1] - table["prefixOffset"][rows[-1]])
        return tuple(names[shared["frameTable"]["func"][table["frame"][i]]] for i in rows[::-1])

    stacks = Counter()
    for thread in profile["threads"]:
        for row, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            stacks[path(row)] += weight
    return stacks


@contextlib.contextmanager
def client(path):
    """Load a file in profiler-cli, and yield a function that runs a query and gives its JSON."""
    program = TOOLS / "node_modules/.bin/profiler-cli"
    if not program.exists():
        pytest.skip("profiler-cli is missing: run scripts/install-test-tools")

    sessions = path.parent / "sessions"
    environment = {
        **os.environ,
        "PATH": f"{TOOLS / 'node/bin'}:{os.environ['PATH']}",
        "PROFILER_CLI_SESSION_DIR": str(sessions),
    }

    def run(*words):
        command = [program, *words, "--session", "test"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)

    def query(*words):
        result = run(*words, "--json")
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)

    try:
        # On a busy machine, `load` gives up on its daemon, which starts all the same.
        run("load", path)
        deadline = time.monotonic() + 60
        while run("status").returncode and time.monotonic() < deadline:
            time.sleep(0.1)
        yield query
    finally:
        # `stop` would wait for a daemon that a bad file has hung.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            os.kill(json.loads((sessions / "test.json").read_text())["pid"], signal.SIGKILL)
