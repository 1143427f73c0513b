"""Python's frames among the native ones, on every version of CPython that Cairn claims."""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

from script_frames import frames_of, script_view
from support import PROGRAMS, ROOT, TOOLS, cairn, compile_program, record, run, started, wait_until

VERSIONS = ["3.9", "3.10", "system", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
EVALUATOR = "_PyEval_EvalFrameDefault"
COLLECTOR = "(garbage collection)"
UNREADABLE = "(unreadable Python frame)"


def interpreter(version):
    if version == "system":
        return Path("/usr/bin/python3")
    path = TOOLS / f"python-{version}/bin/python3"
    if not path.exists():
        pytest.skip(f"Python {version} is missing: run scripts/install-test-tools")
    return path


class Target:
    """One interpreter under one engine."""

    def __init__(self, work, version, engine):
        self.work, self.version, self.engine = work, version, engine
        self.python = interpreter(version)
        for program in (PROGRAMS / "python").glob("*.py"):
            shutil.copy(program, work)

    def record(self, *arguments):
        command = [self.python, *arguments]
        return record(self.work, command, self.engine)

    def require_module(self, name):
        if run([self.python, "-c", f"import {name}"], status=None).returncode:
            pytest.skip(f"Python {self.version} lacks the module {name}")


def targets(*pairs):
    @pytest.fixture(params=pairs, ids="-".join)
    def fixture(request, work):
        return Target(work, *request.param)

    return fixture


target = targets(*[(version, engine) for version in VERSIONS for engine in ("bpf", "signal")])
# The engines share the reader, so most tests take only one version to the second engine.
main_target = targets(*[(version, "bpf") for version in VERSIONS], ("system", "signal"))


def test_names_and_lines_are_those_of_traceback(target):
    recording = target.record("oracle.py")
    expected = {tuple(map(tuple, stack)) for stack in json.loads(recording.result.stdout)}
    knows_classes = target.version not in ("3.9", "3.10")

    seen, names = set(), set()
    for frames in frames_of(recording):
        script = [frame for frame in frames if frame.is_script]
        in_order = [frame.name for frame in script]
        names.update(in_order)
        if in_order[-2:] == ["checkpoint", "spin"]:
            seen.add(
                tuple(
                    (f.name if knows_classes else f.name.rpartition(".")[2], f.file, f.line)
                    for f in script[:-2]
                )
            )
    assert seen == expected
    assert names >= {
        "Base.inherited",
        "Base.inherited.<locals>.nested",
        "Base.static",
        "Base.Inner.__add__",
        "decorated.<locals>.wrapper",
        "Thread.run",
    }


def test_python_builtins_and_c_share_one_stack(main_target):
    recording = main_target.record("mixed.py")
    stacks = recording.stacks()
    stacks.assert_chain("run", "rank", EVALUATOR, "sorted", "score")
    stacks.assert_chain("run", "pack", EVALUATOR, "zlib.compress", "deflate")
    stacks.assert_chain("run", "consume", EVALUATOR, "sum", "produce")
    stacks.assert_chain("call_c", EVALUATOR, "ffi_call", "compare")
    stacks.assert_chain("finalize", EVALUATOR, "gc.collect", COLLECTOR, "Cycle.__del__")
    for frames in stacks.having("compare").counts:
        between = frames[frames.index("ffi_call") : frames.index("compare")]
        assert any("qsort" in name for name in between)

    detailed = frames_of(recording)
    view = script_view(detailed)
    assert view.having("order").share("list.sort") > 0.8
    assert view.having("split").share("str.split") > 0.3
    assert view.having("multiply").share("math.factorial") > 0.8
    assert view.having("allocate").share(COLLECTOR) > 0.1
    assert not view.having("pack", COLLECTOR).total
    kinds = {frame.name: frame[-2:] for frames in detailed for frame in frames}
    assert kinds["rank"] == (True, False)
    assert kinds["sorted"] == kinds[COLLECTOR] == (False, True)
    assert kinds["deflate"] == (False, False)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_dump_shows_the_built_in_that_each_thread_waits_in(version):
    expected = {
        "locking": "_thread.lock.acquire",
        "polling": "select.epoll.poll",
        "sleeping": "time.sleep",
    }

    def innermost():
        threads = json.loads(cairn("dump", "-p", target.pid, "--script", "--json").stdout)[
            "threads"
        ]
        stacks = [[frame["name"] for frame in thread["frames"]] for thread in threads[1:]]
        return {names[1]: names[0] for names in stacks if names[1:]}

    with started([interpreter(version), PROGRAMS / "python/blocked.py"]) as target:
        assert target.stdout.readline() == "ready\n"
        wait_until(lambda: innermost() == expected)


@pytest.mark.parametrize("version", VERSIONS)
def test_threads_have_the_names_that_the_program_gave_them(version):
    with started([interpreter(version), PROGRAMS / "python/named_threads.py"]) as target:
        names = json.loads(target.stdout.readline())
        threads = json.loads(cairn("dump", "-p", target.pid, "--json").stdout)["threads"]
    shown = {thread["name"]: str(thread["tid"]) for thread in threads}
    for name in ("plain", "größe", "待つ", "slots"):
        assert names[shown[name]] == name


@pytest.mark.parametrize("version", ["3.10", "system"])
def test_a_brief_thread_never_gets_the_name_of_its_successor(work, version):
    command = [interpreter(version), shutil.copy(PROGRAMS / "python/named_threads.py", work)]
    recording = record(work, command, input="")
    names = json.loads(recording.result.stdout)
    for thread in recording.report()["threads"]:
        assert thread["name"] in (names.get(str(thread["tid"])), thread["process"])


def test_threads_forks_and_deep_stacks(main_target):
    stacks = main_target.record("workers.py").stacks().having("leaf")
    stacks.assert_chain("Thread.run", "in_thread")
    stacks.assert_chain("<module>", "in_child")
    assert not stacks.having("<module>", "in_thread").total
    deep = stacks.having("descend").complete()
    assert deep.total >= 20
    assert {frames.count("descend") for frames in deep.counts} == {801}


@pytest.mark.parametrize("version", ["3.10", "system", "3.14"])
def test_a_stack_beyond_the_limit_keeps_its_innermost_frames_in_place(work, version):
    command = [Target(work, version, "bpf").python, "workers.py"]
    deep = record(work, command, "bpf", ["--max-depth", "200"]).stacks().having("descend", "spin")
    deep.assert_chain("(truncated)", "descend", "leaf", "spin")
    assert deep.share("spin", EVALUATOR) > 0.95


def test_code_at_a_reused_address_has_its_own_name(main_target):
    calls = Counter()
    for frames, weight in frames_of(main_target.record("churn.py")).items():
        script = [frame for frame in frames if frame.is_script]
        for caller, callee in zip(script, script[1:]):
            if callee.name.startswith("lasting_"):
                calls[caller.name, caller.file, callee.name] += weight
    assert set(calls) == {(f"brief_{n}", f"file_{n}", f"lasting_{n}") for n in range(3)}


def test_an_edition_of_a_function_at_a_reused_address_has_its_own_lines(main_target):
    calls = set()
    for frames in frames_of(main_target.record("editions.py")):
        script = [frame for frame in frames if frame.is_script]
        for caller, callee in zip(script, script[1:]):
            if callee.name.startswith("from_line_"):
                calls.add((caller.line, callee.name))
    assert calls == {(102, "from_line_102"), (103, "from_line_103")}


@pytest.mark.parametrize("engine", ["bpf", "signal"])
def test_long_names_that_end_alike_are_kept_apart(work, engine):
    script = """if True:
        for n in range(3):
            exec(f"def lasting_{n}():\\n for _ in range(200_000): pass")
        for i in range(60):
            name, scope = f"brief_{i % 3}" + "x" * 140, dict(globals())
            exec(f"def {name}(): lasting_{i % 3}()\\n{name}()", scope)
            scope.clear()"""
    calls = set()
    for frames in frames_of(Target(work, "system", engine).record("-c", script)):
        names = [frame.name.rstrip("x") for frame in frames if frame.is_script]
        calls |= {pair for pair in zip(names, names[1:]) if pair[1].startswith("lasting")}
    assert calls == {(f"brief_{n}", f"lasting_{n}") for n in range(3)}


@pytest.mark.parametrize("version", ["3.13", "3.14"])
def test_successive_interpreters_keep_their_own_names(work, version):
    """Each numbers its code objects from 1, and gets the memory of the one before."""
    script = """if True:
        import _interpreters
        for n in range(6):
            made = _interpreters.create()
            source = f"def job_{n}():\\n for _ in range(3_000_000): pass\\njob_{n}()"
            _interpreters.exec(made, source)
            _interpreters.destroy(made)"""
    stacks = Target(work, version, "bpf").record("-c", script).stacks()
    assert all(stacks.having(f"job_{n}").total for n in range(6))


@pytest.mark.parametrize("how", [[], ["reload"]], ids=["kept", "reloaded"])
@pytest.mark.parametrize("version, engine", [("3.9", "bpf"), ("3.12", "signal"), ("3.14", "bpf")])
def test_an_interpreter_that_is_initialized_again_has_frames(work, version, engine, how):
    home = interpreter(version).parents[1]
    program = compile_program(work, "python_again.c")
    command = ["env", f"PYTHONHOME={home}", program, home / f"lib/libpython{version}.so", *how]
    stacks = record(work, command, engine).stacks()
    assert all(stacks.having(f"round_{n}").total for n in range(3))


@pytest.mark.parametrize("engine", ["bpf", "signal", "ptrace"])
def test_a_greenlet_is_not_shown_under_the_frames_of_another(work, engine):
    system = Target(work, "system", engine)
    system.require_module("greenlet")
    stacks = system.record("greenlets.py").stacks()
    stacks.assert_chain("_start", "<module>", "sorted", "starter", right=0.9)
    stacks.assert_chain("task", "early", right=0.9)
    stacks.assert_chain("task", "sum", "late", right=0.9)
    for name in "early", "late":
        inside = stacks.having(name)
        assert inside.complete().total > 0.9 * inside.total
        assert not inside.having("sorted").total and not inside.having("_start").total


def test_a_brief_script_has_names(main_target):
    # Nothing has names until the recorder has had a turn, which a busy machine may deny it once.
    counts = (main_target.record("brief.py").stacks().having("briefly", "spin") for _ in range(3))
    assert any(stacks.total >= 20 for stacks in counts)


def test_start_up_and_shutdown_are_labelled(main_target):
    script = "import sys; sys.kept = [[] for _ in range(500_000)]"
    stacks = main_target.record("-c", script).stacks()
    assert stacks.having("(interpreter shutdown)").total
    assert not stacks.having("(interpreter shutdown)", "<module>").total


def test_threads_are_charged_what_they_measure(main_target):
    recording = main_target.record("split.py")
    stacks = recording.stacks()
    stacks.assert_chain("compressing", "zlib.compress", "deflate")
    outside, inside = stacks.having("compressing").total, stacks.having("counting").total
    assert outside / (outside + inside) == pytest.approx(float(recording.result.stdout), abs=0.03)


def assert_whole_and_named(recording):
    names = Counter()
    for frames, weight in frames_of(recording).items():
        for frame in frames:
            names[frame.name == UNREADABLE] += weight * frame.is_script
    assert recording.complete_share() >= 0.99
    assert names[False] >= 1000
    assert names[False] >= 0.995 * sum(names.values())


def test_compileall(main_target):
    library = run([main_target.python, "-c", "import os; print(os.__file__)"]).stdout.strip()
    packages = [Path(library).parent / name for name in ("asyncio", "email", "xml")]
    cache = f"pycache_prefix={main_target.work / 'cache'}"
    assert_whole_and_named(main_target.record("-X", cache, "-m", "compileall", "-qf", *packages))


@pytest.mark.parametrize("engine", ["bpf", "signal"])
def test_pythons_own_tests(work, engine):
    system = Target(work, "system", engine)
    system.require_module("test.test_set")
    modules = ["test.test_set", "test.test_generators", "test.test_coroutines"]
    assert_whole_and_named(system.record("-B", "-m", "unittest", *modules))


@pytest.mark.parametrize(
    "version, words",
    [
        (0x036302F0, "Python 3.99.2 is shown"),
        (0x030B07F0, "Python 3.11.7 is shown"),
        (0x030D01F0, "Python 3.13.1 is shown"),
    ],
    ids=["unknown version", "wrong layout", "field beyond its frame"],
)
def test_a_strange_interpreter_gets_native_stacks_and_one_warning(work, version, words):
    program = compile_program(work, "python_impostor.c", "-rdynamic", f"-DVERSION={version}")
    recording = record(work, ["sh", "-c", f"{program}; {program}"])
    assert recording.result.stderr.count(words) == 1
    recording.stacks().assert_chain("main", "pretend")


def test_the_layouts_are_those_of_the_headers():
    if not shutil.which("clang-format"):
        pytest.skip("clang-format is missing: run scripts/install-packages lint")
    if run([interpreter("system"), "-V"]).stdout.split(".")[:2] != ["Python 3", "11"]:
        pytest.skip("the system's Python is not 3.11")
    pythons = [interpreter(version) for version in VERSIONS]
    derived = run([sys.executable, ROOT / "scripts/python_layouts.py", *pythons]).stdout
    assert derived == (ROOT / "src/runtime/python/releases.c").read_text()
