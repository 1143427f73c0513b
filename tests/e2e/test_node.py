"""JavaScript's frames among the native ones, on every version of Node that Cairn claims."""

import base64
import functools
import gzip
import json
import re
import shutil
import urllib.request
from collections import Counter

import pytest

import firefox_profile
from attaching import attached, stop_when_sampled
from conftest import scratch_folder
from script_frames import frames_of, script_view
from support import (
    PROGRAMS,
    TOOLS,
    cairn,
    compile_program,
    record,
    require_namespaces,
    started,
)

COLLECTOR = "(garbage collection)"
ENTRY = "(call from native code)"
UNREADABLE = "(unreadable JavaScript frame)"
# The engines share the reader, so each version goes to one of them. Node 20 goes to both, because
# it maps its built-ins a second time, and they learn of that in different ways.
TARGETS = [("20", "bpf"), ("20", "signal"), ("22", "signal"), ("24", "bpf")]


def node(version):
    path = TOOLS / f"node-{version}/bin/node"
    if not path.exists():
        pytest.skip(f"Node {version} is missing: run scripts/install-test-tools")
    return path


@pytest.fixture(scope="module", params=TARGETS, ids="-".join)
def target(request):
    """target(*arguments) records Node once for all tests."""
    version, engine = request.param
    with scratch_folder() as work:
        shutil.copytree(PROGRAMS / "node", work, dirs_exist_ok=True)

        @functools.cache
        def recording_of(*arguments):
            output = f"{recording_of.cache_info().misses}.cairn"
            return record(work, [node(version), *arguments], engine, output=output)

        recording_of.version = version
        yield recording_of


@pytest.fixture
def oracle(target):
    return target("--allow-natives-syntax", "oracle.js", "12")


@pytest.fixture
def mixed(target):
    return target("--expose-gc", "mixed.js")


def at_checkpoints(recording):
    """The script frames of the samples in `spin`, without that and what it calls."""
    for frames in frames_of(recording):
        script = [frame for frame in frames if frame.is_script]
        names = [frame.name for frame in script]
        if "spin" in names:
            yield script[: names.index("spin")]


def test_files_and_lines_are_those_of_stack_traces_in_every_tier(oracle):
    expected = {tuple(map(tuple, stack)) for stack in json.loads(oracle.result.stdout)}
    seen = {tuple((f.file, f.line) for f in frames) for frames in at_checkpoints(oracle)}
    assert seen == expected, [stack[-5:] for stack in seen ^ expected]


def test_functions_are_named_as_in_the_source(oracle):
    paths = {tuple(frame.name for frame in frames) for frames in at_checkpoints(oracle)}
    assert {path[path.index("work") + 1 : -1] for path in paths} == {
        ("Parser",),
        ("Parser.parse", "Parser.get größe"),
        ("Parser.parse", "Parser.finish"),
        ("Legacy.visit",),
        ("(anonymous)",),
        ("elsewhere",),
        ("generate",),
    }
    assert {path[path.index("work") - 2] for path in paths} == {"(top level)"}


def test_field_initializers_are_not_taken_for_the_constructor(target):
    source = """
        function spin() { for (let i = 0; i < 1e8; i++); }
        class Box { field = spin(); static shared = spin(); constructor() { spin(); } }
        new Box();"""
    callers = {frames[-1].name for frames in at_checkpoints(target("-e", source)) if frames}
    roles = {name.removeprefix("Box.") for name in callers}
    assert roles >= {"Box", "<instance_members_initializer>", "<static_initializer>"}


def test_a_function_is_one_node_with_its_tiers_as_subcategories(target, oracle):
    frames_of(oracle)
    profile = firefox_profile.load(oracle.path.with_suffix(".json.gz"))
    shared = profile["shared"]
    table, names = shared["frameTable"], shared["funcTable"]["name"]
    rows = [
        (function, profile["meta"]["categories"][category]["subcategories"][subcategory])
        for function, category, subcategory in zip(
            table["func"], table["category"], table["subcategory"]
        )
        if shared["stringArray"][names[function]] == "Parser.parse"
    ]
    tiers = {"interpreted", "baseline", "optimized"}
    assert len({function for function, _ in rows}) == 1
    assert {tier for _, tier in rows} >= tiers | ({"mid-tier"} if target.version == "24" else set())
    at_finish = oracle.stacks().having("Parser.finish", "checkpoint", "spin").counts
    assert len({path[path.index("work") : path.index("checkpoint")] for path in at_finish}) == 1


def test_entries_and_exits_are_in_the_script_view(mixed):
    view = script_view(frames_of(mixed))
    view.assert_chain(ENTRY, "processTimers", "main", "load", least=30)
    for chain in (
        ("load", "JSON.parse"),
        ("order", "Array.prototype.sort"),
        ("pack", "processChunkSync", "writeSync"),
        ("search", "(regular expression)"),
        ("restore", "JSON.parse"),
        ("collect", COLLECTOR),
    ):
        assert view.having(*chain).total >= 0.3 * view.having(chain[0]).total > 0, chain
    view.assert_chain("restore", "JSON.parse", ENTRY, "revive", right=1)
    view.assert_chain("order", "Array.prototype.sort", "byId", right=1)


def test_a_regular_expression_that_the_runtime_calls_has_its_label(target):
    source = """
        const text = "a".repeat(3000);
        function replace() { text.replace(/[ab]*c/g, () => ""); }
        const start = process.cpuUsage();
        while (process.cpuUsage(start).user < 150000) replace();"""
    runner = "v8::internal::NativeRegExpMacroAssembler::Execute"
    stacks = target("-e", source).stacks().having("replace", runner)
    assert stacks.having(runner, "(regular expression)").total >= 0.9 * stacks.total > 0


def test_an_export_of_webassembly_is_named_as_in_stack_traces(target):
    # The module exports `g`, which calls its import `e.f` twice.
    source = """
        const text = "AGFzbQEAAAABBAFgAAACBwEBZQFmAAADAgEABwUBAWcAAQoIAQYAEAAQAAs=";
        const code = new WebAssembly.Module(Buffer.from(text, "base64"));
        function spin() { for (let i = 0; i < 1e8; i++); }
        const { g } = new WebAssembly.Instance(code, { e: { f: spin } }).exports;
        (function caller() { g(); })();"""
    export = () if target.version == "20" else ("wasm-function[1]",)
    view = script_view(frames_of(target("-e", source)))
    view.assert_chain("caller", *export, "(WebAssembly)", "spin", least=5)


def test_native_and_script_frames_are_in_one_stack(mixed):
    stacks = mixed.stacks()
    stacks.assert_chain("uv_run", ENTRY, "main", "pack", "deflate")
    stacks.assert_chain("main", "JSON.parse", "v8::internal::Builtin_JsonParse", right=0.97)
    report = mixed.report()
    assert mixed.complete_share() >= 0.99
    assert report["trust"]["ctx"] == report["samples"] - report["stacks"]["kernel_only"]
    assert report["trust"]["scan"] <= 0.005 * report["trust"]["total"]
    guesses = cairn("report", "--trust", mixed.path).stdout
    assert not re.search(r"\d\d  (main|callLeaves|Builtins_JSEntry)\n", guesses), guesses
    assert {path.suffix for path in mixed.path.parent.iterdir()} <= {".js", ".cairn", ".gz"}


@pytest.mark.parametrize("version, engine", [("20", "bpf"), ("22", "signal")])
def test_built_ins_that_run_from_a_copy_have_their_names(work, version, engine):
    # V8 cannot map a file a second time if its layers are on different file systems.
    require_namespaces(["unshare", "--mount"])
    for script in ("mixed.js", "clock.js"):
        shutil.copy(PROGRAMS / "node" / script, work)
    mount = """mkdir top merged && mount -t tmpfs none top &&
        mount -t overlay overlay -o "lowerdir=top:$0" merged && exec "$@" """
    under = ["unshare", "--mount", "sh", "-c", mount, node(version).parent.parent]
    command = ["merged/bin/node", "--expose-gc", "mixed.js"]
    stacks = record(work, command, engine, under=under, env=dict(OPENSSL_CONF="/dev/null")).stacks()
    sorting = stacks.having("order", "Array.prototype.sort")
    sorting.assert_chain("Builtins_ArrayTimSort", "Builtins_SortCompareUserFn", "byId")
    assert sorting.having("[anonymous]").total <= 0.02 * sorting.total


def test_the_page_marks_no_guess_where_v8_has_vouched(mixed, work):
    cairn("export", mixed.path, "-o", work / "page.html")
    packed = re.search('<script id="data".*?>(.*?)<', (work / "page.html").read_text())[1]
    data = json.loads(gzip.decompress(base64.b64decode(packed)))
    frames = list(zip(data["frames"]["func"], data["frames"]["guessed"]))
    marks = [mark for func, mark in frames if data["functions"][func]["kind"] == "script"]
    assert sum(marks) < 0.1 * len(marks)


def test_frameless_code_neither_loses_nor_invents_a_caller(mixed):
    source = (PROGRAMS / "node/mixed.js").read_text().splitlines()
    leaves = next(n for n, line in enumerate(source, 1) if line.startswith("const leaves"))
    call = next(n for n, line in enumerate(source, 1) if "sum = leaves[" in line)
    callers = Counter()
    for frames, weight in frames_of(mixed).items():
        if any(f.is_script and not f.file for f in frames):  # a placeholder, which is rare
            continue
        script = [(f.name, f.line) for f in frames if f.is_script and f.file.endswith("mixed.js")]
        if script and script[-1][1] == leaves:
            callers[tuple(name for name, _ in script[:-1]), script[-2][1]] += weight
    assert {names for names, _ in callers} == {("main", "callLeaves")}
    assert callers[("main", "callLeaves"), call] >= max(5, 0.7 * sum(callers.values()))


def test_the_entry_of_baseline_code_belongs_to_the_function_that_is_entered(work, engine):
    # In a regular loop, some processors take interrupts at a few instructions only. Any processor
    # takes them after a call that it has mispredicted.
    script = """const callees = [function callee() {}, function callee() {}];
        function caller(order) {
            for (let i = 0; i < 2e7; i++) callees[order[i & 0xfffff] & 1](i);
        }
        caller(require("crypto").randomBytes(0x100000));"""
    (work / "a.js").write_text(script)
    command = [node("24"), "--always-sparkplug", "--no-maglev", "--no-turbofan", "a.js"]
    leaves = Counter()
    for frames, weight in frames_of(record(work, command, engine, ["-r", "4000"])).items():
        if frames[-1].name in ("caller", "callee"):
            leaves[frames[-2].name, frames[-1].name, frames[-1].line] += weight
    assert {key[0] for key in leaves if key[1] == "callee"} == {"caller"}
    # The caller's first line has no code in its loop.
    assert leaves["(top level)", "caller", 2] <= 0.01 * sum(leaves.values())


def test_a_script_that_a_debugger_edits_gets_its_new_names(target):
    calls = set()
    for frames in frames_of(target("live_edit.js")):
        own = [frame for frame in frames if re.fullmatch(r"(edited|lasting)\d", frame.name)]
        if len(own) == 2:
            calls.add((own[0].name, own[0].line, own[1].name))
    assert calls == {(f"edited{n}", n + 1, f"lasting{n}") for n in range(3)}


@pytest.mark.parametrize("version, engine", TARGETS)
def test_a_binding_at_a_reused_address_has_its_own_name(work, version, engine):
    compile_program(work, "node_bindings.c", "-shared", "-fPIC", output="made.node")
    shutil.copy(PROGRAMS / "node/bindings.js", work)
    calls = set()
    for frames in frames_of(record(work, [node(version), "--expose-gc", "bindings.js"], engine)):
        own = [frame.name for frame in frames if re.match(r"(brief|lasting)\d", frame.name)]
        if len(own) == 2:
            calls.add((own[0].partition("_")[0], own[1]))
    assert calls == {(f"brief{n}", f"lasting{n}") for n in range(7)}


def test_names_hold_while_objects_move_and_isolates_come_and_go(target):
    recording = target("--expose-gc", "--compact-on-every-full-gc", "churn.js")
    threads, in_collector, unreadable = Counter(), 0, 0
    for frames, weight in frames_of(recording).items():
        names = [frame.name for frame in frames if frame.is_script]
        unreadable += weight * (UNREADABLE in names)
        own = [frame for frame in frames if re.fullmatch(r"(inner|outer)\d+", frame.name)]
        if not own:
            continue
        number = int(own[0].name[len("outer") :])
        assert names[names.index(own[0].name) - 1] == "churn"
        assert [f.name for f in own] == [f"outer{number}", f"inner{number}"][: len(own)]
        assert {f.file for f in own} == {f"script{number}.js"}
        assert own[0].line - number % 50 in (1, 2, 3)
        assert all(f.line - number % 50 == 2 for f in own[1:])
        assert (number > 1000) == any(f.name == "node::worker::Worker::Run" for f in frames)
        threads[number // 1000] += weight
        in_collector += weight * any(frame.name == COLLECTOR for frame in frames)
    assert set(threads) == {0, 1, 2}
    assert in_collector >= 10
    assert unreadable <= 0.01 * sum(threads.values())


def test_a_short_module_has_names_and_lines(work, engine):
    padding = "// " + "-" * 100 + "\n"
    body = "class Job { run(start) { while (process.cpuUsage(start).user < 30000); } }\n"
    body += "new Job().run(process.cpuUsage());\n"
    script = work / "a brief one.mjs"
    script.write_text(padding * 200 + body)
    frames = frames_of(record(work, [node("24"), script], engine))
    found = {(f.name, f.line) for stack in frames for f in stack if f.file == str(script)}
    assert found >= {("(top level)", 202), ("Job.run", 201)}


def test_the_firefox_client_shows_no_internals(work):
    script = (
        "function load() { while (process.cpuUsage().user < 400000) JSON.parse(text); }\nload();"
    )
    (work / "a.js").write_text(f"const text = JSON.stringify(Array(20000).fill([1]));\n{script}")
    recording = record(work, [node("24"), "a.js"])
    # Node parses its own configuration when it starts.
    script_view(frames_of(recording)).assert_chain("load", "JSON.parse", right=0.9)
    with firefox_profile.script_client(recording.path.with_suffix(".json.gz")) as query:
        weights = firefox_profile.function_weights(query)
    assert weights["load"][1] >= 0.9 * weights["JSON.parse"][1] > 0
    assert not [name for name in weights if "::" in name or name.startswith("Builtins_")]


def test_attaching_to_a_server_gives_names(work):
    with started([node("22"), PROGRAMS / "node/server.js"]) as server:
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with attached(work, "bpf", "-p", server.pid) as recording:
            stop_when_sampled(recording, lambda: [opener.open(url).close() for _ in range(20)])
    recording.stacks().assert_chain("uv_run", ENTRY, "handleRequest", "Catalog.render")


@pytest.mark.parametrize(
    "flags, words",
    [((), "V8 99.1 has native stacks only"), (("-DMAJOR=13", "-DMINOR=6"), "pointer compression")],
)
def test_an_unknown_v8_gives_native_stacks_and_one_warning(work, flags, words):
    program = compile_program(work, "v8_impostor.c", "-rdynamic", *flags)
    recording = record(work, ["sh", "-c", f"{program}; {program}"])
    assert recording.result.stderr.count(words) == 1
    recording.stacks().assert_chain("main", "pretend")
