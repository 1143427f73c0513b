"""Checks files of the Firefox Profiler: their structure, and what its own client finds in them."""

import contextlib
import gzip
import json
import os
import re
import signal
import subprocess
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote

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
    for counter in profile["counters"]:
        check_counter(profile, counter)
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
    assert len(schemas) == len(profile["meta"]["markerSchema"])
    for data in thread["markers"]["data"]:
        assert data["type"] in schemas
        if "cause" in data:
            assert 0 <= data["cause"]["stack"] < profile["shared"]["stackTable"]["length"]


def check_counter(profile, counter):
    samples = counter["samples"]
    assert len(samples["time"]) == len(samples["count"]) == samples["length"]
    assert samples["time"] == sorted(samples["time"]) and samples["count"][0] == 0
    assert profile["threads"][counter["mainThreadIndex"]]["pid"] == counter["pid"]


def stack_names(profile, row):
    """The names in one row of the stack table, from the root."""
    shared = profile["shared"]
    table, rows = shared["stackTable"], [row]
    while table["prefixOffset"][rows[-1]]:
        rows.append(rows[-1] - table["prefixOffset"][rows[-1]])
    funcs = [shared["frameTable"]["func"][table["frame"][i]] for i in reversed(rows)]
    return tuple(shared["stringArray"][shared["funcTable"]["name"][func]] for func in funcs)


def stacks_of(profile):
    """The weight of each stack, as a tuple of names from the root."""
    stacks = Counter()
    for thread in profile["threads"]:
        for row, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            stacks[stack_names(profile, row)] += weight
    return stacks


def markers_of(profile):
    """All markers, each a dict of its columns and its thread, with strings for indexes."""
    markers = []
    for thread in profile["threads"]:
        table = thread["markers"]
        for row in range(table["length"]):
            marker = {column: table[column][row] for column in COLUMNS["markers"].split()}
            marker["name"] = profile["shared"]["stringArray"][marker["name"]]
            marker["category"] = profile["meta"]["categories"][marker["category"]]["name"]
            markers.append({**marker, "thread": thread["name"]})
    return markers


def sources_of(profile):
    """The embedded text of each source file, or None."""
    sources, strings = profile["shared"]["sources"], profile["shared"]["stringArray"]
    return {strings[name]: text for name, text in zip(sources["filename"], sources["content"])}


@contextlib.contextmanager
def script_view_url(path):
    """The client takes a filter only from a viewer's URL. It fetches nothing but the file in it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(path.read_bytes())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        source = quote(f"http://127.0.0.1:{server.server_port}/{path.name}", safe="")
        try:
            yield f"https://profiler.firefox.com/from-url/{source}/calltree/?implementation=js&v=17"
        finally:
            server.shutdown()


@contextlib.contextmanager
def script_client(path):
    """Like client(), with the viewer's script filter on."""
    with script_view_url(path) as url, client(path, url) as query:
        yield query


def function_weights(query, thread="t-0"):
    """What a client finds in one thread: for each function's name, its self and total samples."""
    rows = query("thread", "functions", "--thread", thread, "--limit", "0")["functions"]
    return {row["name"]: (row["selfSamples"], row["totalSamples"]) for row in rows}


def marker_stacks(query, thread="t-0"):
    """What a client finds in one thread: each marker's name, and its stack from the root."""
    found = query("thread", "markers", "--thread", thread, "--list", "--has-stack", "--limit", "0")
    stacks = []
    for marker in found["flatMarkers"]:
        frames = query("marker", "stack", marker["handle"])["stack"]["frames"]
        stacks.append((marker["name"], tuple(frame["name"] for frame in reversed(frames))))
    return stacks


@contextlib.contextmanager
def client(path, url=None):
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
        run("load", url or path)
        deadline = time.monotonic() + 60
        while run("status").returncode and time.monotonic() < deadline:
            time.sleep(0.1)
        yield query
    finally:
        # `stop` would wait for a daemon that a bad file has hung.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            os.kill(json.loads((sessions / "test.json").read_text())["pid"], signal.SIGKILL)
