"""Names for generated code from perf maps and jitdump files: a small JIT's, and real ones."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from script_frames import frames_of
from support import (
    AS_USER,
    IN_PID_NAMESPACE,
    PROGRAMS,
    TOOLS,
    record,
    require_namespaces,
    require_root,
    run,
)

JVM_RECIPE = [
    "-XX:+PreserveFramePointer",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:+DumpPerfMapAtExit",
    "-XX:-MethodFlushing",
]
UNNAMED = "[anonymous]"
# A line counts from the recorder's last look before it, so that has to come after the last phase.
AWAIT_LOOK = "map '\n' await 0"


def record_writer(work, command, engine, has_map=True):
    """For a program that prints its id first. A map that we did not ask for has to stay."""
    recording = record(work, command, engine)
    path = Path(f"/tmp/perf-{recording.result.stdout.split()[0]}.map")
    assert os.path.lexists(path) == has_map
    path.unlink(missing_ok=True)
    return recording


@pytest.fixture
def small_jit(work, program):
    def record_script(script, engine="signal", under=()):
        command = [*under, program("small_jit.c"), *shlex.split(script)]
        has_map = not under and ("map " in script or "$MAP" in script)
        return record_writer(work, command, engine, has_map)

    return record_script


def assert_names(recording, *names, right=0.95):
    """The generated frame above phase N has the Nth name."""
    stacks = recording.stacks()
    for phase, name in enumerate(names, 1):
        stacks.assert_chain("main", "run", name, f"phase_{phase}", right=right)


def test_a_perf_map_is_read_while_it_grows(small_jit, engine):
    recording = small_jit(
        f"map '10000000 8 first\n' run 0 1 {AWAIT_LOOK} "
        "map '0x10000000 0x8 second one\r\n\r\n10000100 8 thi' run 0 2 "
        "map 'rd\n10000200' run 1 3",
        engine,
    )
    assert_names(recording, "first", "second one", "third")
    assert "perf-" not in recording.notes()


def test_a_map_written_at_exit_names_earlier_samples(small_jit, engine):
    recording = small_jit("run 0 1 run 1 2 map '10000000 8 late\n10000100 8 no line end'", engine)
    assert_names(recording, "late", "no line end", right=1)


def test_a_forked_child_has_the_names_of_its_parent(small_jit, engine):
    assert_names(small_jit("map '10000000 8 a\n' run 0 1 fork run 0 2", engine), "a", "a")


@pytest.mark.parametrize("forks", ["fork", "fork fork"])
def test_a_child_has_the_names_of_a_parent_without_samples(small_jit, engine, forks):
    assert_names(small_jit(f"map '10000000 8 a\n' {forks} run 0 1", engine), "a")


def test_a_forked_child_replaces_the_code_of_its_parent(small_jit):
    recording = small_jit(
        f"map '10000000 8 old\n' run 0 1 fork run 0 2 {AWAIT_LOOK} "
        "map '10000000 8 new\n' run 0 3 shell 'rm $MAP'"
    )
    assert_names(recording, "old", "old", "new")


def test_bad_lines_are_counted(small_jit):
    recording = small_jit("map 'what is this\n10000000 8 good\n10000000 8\n' run 0 1")
    assert_names(recording, "good")
    assert "2 lines were ignored in /tmp/perf-" in recording.notes()


def test_bad_lines_still_count_after_the_map_is_rewritten(small_jit):
    recording = small_jit(
        "map 'what is this\n' await 0 shell 'echo 10000000 8 a much longer name > $MAP' run 0 1"
    )
    assert_names(recording, "a much longer name")
    assert "1 line was ignored in /tmp/perf-" in recording.notes()


@pytest.mark.parametrize(
    "spoil, reason",
    [
        ("touch -d yesterday $MAP", "it is stale"),
        ("mv $MAP target && ln -s $PWD/target $MAP", "it is a symbolic link"),
        ("rm $MAP && mkfifo $MAP", "it is not a regular file"),
        ("chown 12345 $MAP", "it is owned by user 12345"),
    ],
)
def test_a_doubtful_map_is_ignored_with_a_warning(small_jit, spoil, reason):
    engine = "bpf" if "chown" in spoil else "signal"  # Only root can give a file away.
    recording = small_jit(f"map '10000000 8 planted\n' shell '{spoil}' run 0 1", engine)
    assert_names(recording, UNNAMED, right=1)
    assert recording.notes().count(f".map was ignored: {reason}") == 1


def test_only_what_is_added_to_a_stale_map_counts(small_jit):
    recording = small_jit(
        "map '10000000 8 stale\n' shell 'touch -d yesterday $MAP' run 0 1 await 0 "
        "map '10000100 8 fresh\n' run 1 2"
    )
    assert_names(recording, UNNAMED, "fresh", right=1)


def test_the_map_is_found_in_other_namespaces(small_jit, program, work):
    require_root()
    require_namespaces()
    inner = shutil.copy(program("small_jit.c"), work)
    # The private /tmp hides the program, which is therefore run from the working folder.
    hide = f'mount -t tmpfs none /tmp && shift && exec ./{Path(inner).name} "$@"'
    under = ["unshare", "--pid", "--fork", "--mount", "sh", "-c", hide, "sh"]
    assert_names(small_jit("run 0 1 run 0 1 map '10000000 8 inside\n'", "bpf", under), "inside")


def test_a_jitdump_is_found_behind_a_made_up_id(small_jit):
    under = [*IN_PID_NAMESPACE, "--map-root-user"]
    require_namespaces([*AS_USER, *under])
    assert_names(small_jit("dump prompt load 0 inside run 0 1 run 0 1", "signal", under), "inside")


@pytest.mark.parametrize("manner, right", [("prompt", 0.95), ("late", 0.5)])
def test_jitdump_names_code_as_of_each_sample(small_jit, engine, manner, right):
    recording = small_jit(
        f"dump {manner} line 0 7 load 0 first run 0 1 run 0 1 move 0 1 load 0 second "
        "run 0 2 run 0 2 run 1 3",
        engine,
    )
    assert_names(recording, "first", "second", "first", right=right)
    lines = {(f.name, f.file, f.line) for frames in frames_of(recording) for f in frames}
    assert {line for line in lines if line[0] in ("first", "second")} == {
        ("first", "source.toy", 7),
        ("second", None, None),
    }


@pytest.mark.parametrize(
    "engine, ending", [("bpf", ""), ("signal", "shell 'sleep 0.6' run 0 2 shell 'sleep 0.5'")]
)
def test_a_jitdump_that_is_begun_late_names_earlier_samples(small_jit, engine, ending):
    script = f"run 0 1 shell 'sleep 0.2' dump prompt load 0 tardy {ending}"
    assert_names(small_jit(script, engine), "tardy", right=1)


@pytest.mark.parametrize("before", ["", "run 0 1"], ids=["idle parent", "sampled parent"])
@pytest.mark.parametrize("own_dump", ["", "dump prompt"], ids=["shared file", "own file"])
def test_a_parent_and_its_child_keep_their_own_code(small_jit, engine, before, own_dump):
    recording = small_jit(
        f"dump prompt load 0 old load 1 kept {before} fork {own_dump} load 0 new "
        "run 1 3 shell 'sleep 0.6' run 1 3 run 0 2 return run 0 1",
        engine,
    )
    assert_names(recording, "old", "new", "kept")
    assert "jit-" not in recording.notes()


def test_a_process_may_have_several_jitdumps(small_jit, engine):
    recording = small_jit(
        "dump prompt load 0 first load 1 kept run 0 1 cd other dump prompt load 0 second "
        "shell 'sleep 0.6' run 1 3 run 0 2",
        engine,
    )
    assert_names(recording, "first", "second", "kept")


def test_a_jitdump_that_is_gone_gets_a_note(small_jit):
    recording = small_jit("dump prompt load 0 first shell 'rm jit-*' run 0 1", "bpf")
    assert "gone before Cairn could open it" in recording.notes()


def test_a_damaged_jitdump_costs_only_names(small_jit):
    recording = small_jit("dump prompt load 0 first junk load 1 lost run 0 1 run 1 2")
    assert_names(recording, "first", UNNAMED, right=1)
    assert recording.complete_share() >= 0.99
    assert "are missing: a record has an impossible size" in recording.notes()


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    if not shutil.which("javac"):
        pytest.skip("javac is missing: run scripts/install-packages test")
    classes = tmp_path_factory.mktemp("java")
    run(["javac", "-J-XX:TieredStopAtLevel=1", "-d", classes, PROGRAMS / "java" / "Mixed.java"])
    return classes / "Mixed.class"


def test_the_recipe_for_the_jvm(work, java, engine):
    shutil.copy(java, work)
    recording = record_writer(work, ["java", *JVM_RECIPE, "Mixed"], engine)
    stacks = recording.stacks()
    stacks.assert_chain("JavaMain", "Mixed.fibonacci")
    stacks.assert_chain("JavaMain", "Java_java_util_zip_Deflater_deflateBytesBytes", "deflate")
    assert stacks.having("Mixed.main", "Mixed.fibonacci").total >= 20
    assert recording.complete_share() >= 0.97
    assert recording.stacks("--script").having("Mixed.fibonacci").total >= 20
    assert "PreserveFramePointer" not in recording.notes()


def test_a_jvm_without_the_flags_gets_a_hint(work, java):
    shutil.copy(java, work)
    notes = record_writer(work, ["java", "Mixed"], "signal", has_map=False).notes()
    assert "-XX:+DumpPerfMapAtExit" in notes
    assert "callers of Java methods are guessed" in notes


def test_the_trampolines_of_python_double_no_frame(work):
    python = TOOLS / "python-3.13" / "bin" / "python3"
    if not python.exists():
        pytest.skip(f"{python} is missing: run scripts/install-test-tools")
    source = "import os, time\nprint(os.getpid())\ndef spin():\n"
    source += " while time.process_time() < 0.3: sum(range(999))\nspin()"
    stacks = record_writer(work, [python, "-X", "perf", "-c", source], "signal").stacks()
    stacks.assert_chain("<module>", "(JIT code)", "spin")
    assert not [name for frames in stacks.counts for name in frames if name.startswith("py::")]


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_the_files_of_node_double_no_frame(work, flag):
    node = TOOLS / "node" / "bin" / "node"
    source = (
        "console.log(process.pid); const fib = (n) => (n < 2 ? n : fib(n - 1) + fib(n - 2));"
        "function handle() { while (process.cpuUsage().user < 300000) fib(30); } handle();"
    )
    command = [node if node.exists() else shutil.which("node"), flag, "-e", source]
    if not command[0]:
        pytest.skip("node is missing: run scripts/install-test-tools")
    recording = record_writer(work, command, "signal", has_map=flag == "--perf-basic-prof")
    stacks = recording.stacks().having("fib")
    stacks.assert_chain("handle", "fib")
    assert not [name for frames in stacks.counts for name in frames if name.startswith("JS:")]
    assert "missing" not in recording.notes()
