"""Dart's frames among the native ones: compiled at run time, in a snapshot, and in a program."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from attaching import attached, stop_when_sampled
from conftest import scratch_folder
from script_frames import frames_of, script_view
from support import PROGRAMS, TOOLS, Recording, record, record_command, run, started, wait_until

SDK = TOOLS / "dart"
DART = SDK / "bin" / "dart"
SOURCE = PROGRAMS / "dart" / "mixed.dart"
FLAG = "--generate-perf-events-symbols"
LONG_MS, BRIEF_MS = "150", "25"


@pytest.fixture(scope="module")
def built():
    """A folder with the program as source, as a snapshot and as an executable."""
    if not DART.exists():
        pytest.skip(f"{DART} is missing: run scripts/install-test-tools")
    with scratch_folder() as scratch:
        folder = scratch / "my äpp"  # Dart's debug information has it as a URI.
        folder.mkdir()
        shutil.copy(SOURCE, folder)
        run([DART, "--suppress-analytics", "compile", "exe", "mixed.dart"], cwd=folder)
        program = (folder / "mixed.exe").read_bytes()
        start = int.from_bytes(program[-16:-8], "little")
        (folder / "mixed.aot").write_bytes(program[start:-16])
        yield folder


def map_of(pid):
    return Path(f"/tmp/perf-{int(pid)}.map")


@pytest.mark.parametrize(
    "form, engine",
    [("run", "bpf"), ("file", "signal"), ("exe", "bpf"), ("exe", "signal"), ("aot", "signal")],
)
def test_every_form_of_a_program(work, built, form, engine):
    command = {
        "run": [DART, "run", built / "mixed.dart"],
        "file": [DART, built / "mixed.dart"],
        "exe": [built / "mixed.exe"],
        "aot": [SDK / "bin" / "dartaotruntime", built / "mixed.aot"],
    }[form]
    recording = record(work, [*command, LONG_MS], engine, ["-v"])
    is_jit = form in ("run", "file")
    assert (f"adding {FLAG}" in recording.result.stderr) == is_jit
    assert not map_of(recording.result.stdout).exists()
    assert "Dart" not in recording.notes() and "missing" not in recording.notes()
    assert recording.complete_share() >= 0.99

    stacks = recording.stacks()
    stacks.assert_chain("start_thread", "main", "serve", "Server.handle")
    stacks.assert_chain("start_thread", "main.<anonymous closure>", "inIsolate")
    stacks.assert_chain("start_thread", "Server.sort", "qsort.#ffiClosure1", "qsort_r", "compare")
    # It has no frame. The last samples of generated code may come when the process is gone.
    stacks.assert_chain("serve", "Server._hash", "scramble", right=0.98)
    if is_jit:
        stacks.assert_chain("dart::DartEntry::InvokeFunction", "stub InvokeDartCode", "serve")

    frames = frames_of(recording)
    view = script_view(frames).having("serve")
    callees = {s[s.index("serve") + 1 :][:2] for s in view.having("Server.handle").counts}
    assert ("Server.handle", "fibonacci") in callees
    assert not [name for s in view.counts for name in s if name.startswith(("stub ", "dart::"))]
    assert not view.having("qsort.#ffiClosure1", "qsort.#ffiClosure1").total
    if not is_jit:
        lines = SOURCE.read_text().split("\n")
        line = 1 + next(i for i, text in enumerate(lines) if "line: handle" in text)
        calls = [(a, b) for s in frames for a, b in zip(s, s[1:]) if a.name == "Server.handle"]
        places = {(a.file, a.line) for a, b in calls if b.name == "fibonacci"}
        assert places == {(str(built / "mixed.dart"), line)}


def test_dart_test(work, built, monkeypatch):
    """The SDK lacks package:test, so a runner that launches in the same way stands in."""
    (work / "runner/bin").mkdir(parents=True)
    shutil.copy(PROGRAMS / "dart" / "runner.dart", work / "runner/bin/test.dart")
    sdk = "environment: {sdk: ^3.0.0}\n"
    (work / "runner/pubspec.yaml").write_text(f"name: test\n{sdk}")
    (work / "pubspec.yaml").write_text(
        "name: app\ndev_dependencies: {test: {path: runner}}\n" + sdk
    )
    monkeypatch.setenv("PUB_CACHE", str(work / "cache"))
    run([DART, "--suppress-analytics", "pub", "get", "--offline"], cwd=work)

    command = [DART, "--suppress-analytics", "test", built / "mixed.dart", LONG_MS]
    recording = record(work, command, "bpf")
    assert not map_of(recording.result.stdout).exists()
    assert "Dart" not in recording.notes()
    recording.stacks().assert_chain("start_thread", "main", "serve", "Server.handle")


def test_a_tool_of_the_sdk(work, built, engine):
    command = [DART, "--suppress-analytics", "format", "-o", "none", SDK / "lib" / "core"]
    recording = record(work, command, engine)
    assert FLAG not in recording.result.stderr
    assert recording.complete_share() >= 0.99
    recording.stacks().assert_chain("start_thread", "DartFormatter.formatSource")


def test_the_map_is_removed_after_an_interruption(work, built):
    command = [*record_command(work, "signal", True), "--", DART, built / "mixed.dart", "100000"]
    with started(command, cwd=work) as process:
        pid = process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        process.wait()
    assert not map_of(pid).exists()
    assert Recording(work / "profile.cairn").stacks().having("stub InvokeDartCode").total


def test_the_map_of_a_child_that_inherits_the_flag_is_removed(work, built):
    recording = record(
        work, [DART, PROGRAMS / "dart" / "parent.dart", built / "mixed.dart", BRIEF_MS]
    )
    assert not map_of(recording.result.stdout).exists()
    assert recording.stacks().having("serve").total


def test_a_late_recorder_gives_the_map_to_the_program_after_an_exec(work, built):
    command = [DART, PROGRAMS / "dart" / "successor.dart", built / "mixed.dart", LONG_MS]
    line = [*record_command(work, "signal", True), "-o", work / "test.cairn", "--", *command]
    with started(line) as recorder:
        perf_map = map_of(recorder.stdout.readline())
        wait_until(lambda: not perf_map.exists())
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin)
        assert map_of(recorder.stdout.readline()).exists()
        recorder.send_signal(signal.SIGCONT)
        assert recorder.wait() == 0
    assert not perf_map.exists()
    assert Recording(work / "test.cairn", None).stacks().having("serve").total


def test_a_map_that_the_user_has_asked_for_stays(work, built):
    recording = record(work, [DART, FLAG, built / "mixed.dart", BRIEF_MS])
    map_of(recording.result.stdout).unlink()
    assert "adding" not in recording.result.stderr
    assert recording.stacks().having("serve").total


def test_a_running_vm_without_the_flag_gives_a_hint(work, built):
    with started([DART, built / "mixed.dart", "100000"]) as target:
        pid = target.stdout.readline().strip()
        with attached(work, "bpf", "-p", pid) as recording:
            stop_when_sampled(recording)
    assert recording.result.stderr.count(FLAG) == 1
    assert recording.complete_share() >= 0.99


def test_a_snapshot_that_cannot_be_copied_gets_a_note_with_the_cause(work, built):
    under = ["prlimit", f"--fsize={(built / 'mixed.aot').stat().st_size // 2}"]
    notes = record(work, [built / "mixed.exe", BRIEF_MS], "ptrace", under=under).notes()
    assert "cannot copy its Dart snapshot to a file in memory: File too large" in notes
    assert "has changed" not in notes


def test_an_unknown_version_with_a_foreign_list_of_symbols(work, built):
    version = (SDK / "version").read_bytes().strip() + b" (stable)"
    program = (built / "mixed.exe").read_bytes()
    assert version in program
    future = work / "future"
    future.write_bytes(program.replace(version, b"9" + version[1:]))
    future.chmod(0o755)
    shutil.copy(SDK / "bin" / "dartvm.sym", work / "future.sym")  # It is another program's.
    recording = record(work, [future, BRIEF_MS])
    assert recording.notes().count("Dart 9.") == 1
    assert recording.stacks().having("start_thread").total >= 20
    assert not [name for s in recording.stacks().counts for name in s if name.startswith("dart::")]
