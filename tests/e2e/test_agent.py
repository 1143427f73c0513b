"""cairn agent: its periods, its folder, its bounds and its unit. test_push.py has its sending."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from attaching import go_on, inside, only_child, waiting
from support import (
    AS_USER,
    CAIRN,
    IN_PID_NAMESPACE,
    ROOT,
    Recording,
    about,
    cairn,
    compile_program,
    require_engine,
    require_namespaces,
    run,
    started,
    wait_until,
)

UNIT = ROOT / "packaging" / "cairn-agent.service"
CONTAINER = "0123456789abcdef" * 4
PYTHON = """
import os, sys
def spin(): return sum(i * i for i in range(5000))
print("ready", os.getpid(), flush=True)
while True: spin()
"""
RUBY = 'def spin = 5000.times.sum; puts "ready #$$"; $stdout.flush; loop { spin }'


@contextlib.contextmanager
def agent(folder, *options, program=(CAIRN,), **more):
    """Runs an agent with short periods, and ends it with SIGTERM after the block."""
    words = [*program, "agent", "--dir", folder, "--interval", "0.1", "-r", "500", *options]
    with started([str(word) for word in words], **more) as process:
        lines = iter(process.stderr.readline, "")
        assert any("profiling" in line for line in lines)
        process.own_pid = only_child(process.pid) if program[0] == "nsenter" else process.pid
        yield process
        os.kill(process.own_pid, signal.SIGTERM)
        process.log = process.stderr.read()
        assert process.wait() == 0, process.log


def recordings(folder):
    return sorted(folder.glob("agent-*ms.cairn"))


def await_periods(folder, count):
    """Waits for so many more recordings."""
    seen = set(recordings(folder))
    goal = len(seen) + count
    wait_until(lambda: seen.update(recordings(folder)) or len(seen) >= goal)


def spinning():
    return waiting(["/usr/bin/python3", "-c", PYTHON])


@pytest.mark.parametrize("engine", ["bpf", "signal", "ptrace"])
def test_each_period_is_whole_and_they_add_up(work, engine):
    require_engine(engine)
    options = ["--engine", engine, "--interval", "0.1", "-r", "500", "--dir", work / "out"]
    script = "while read ns _ </proc/$$/schedstat; [ $ns -lt 800000000 ]; do :; done; times"
    subject = shutil.copy("/bin/sh", work / "subject")
    result = cairn("agent", *options, "--service", "shop", "--", subject, "-c", script)
    os.unlink(subject)

    files = recordings(work / "out")
    assert len(files) >= 3
    middle = Recording(files[len(files) // 2])
    assert middle.stacks().complete().having("__libc_start_main").total
    assert (middle.report()["host"], middle.report()["service"]) == (socket.gethostname(), "shop")
    merged = Recording(work / "out")
    assert merged.report()["samples"] == sum(Recording(path).stacks().total for path in files)
    assert len({frames[0] for frames in merged.stacks("--threads").counts}) == 1
    used = sum(float(seconds) for seconds in re.findall(r"m([\d.]+)s", result.stdout)[:2])
    assert merged.seconds() == about(used)


def test_generated_code_keeps_its_names_from_period_to_period(work, program):
    script = ["map", "10000000 8 first\n", "run", "0", "1", "shell", "sleep 0.3"]
    script += ["map", "\n", "await", "0"]  # A line counts from the last look before it.
    script += ["map", "10000000 8 second\n", "run", "0", "2", "shell", "rm $MAP"]
    cairn(
        "agent",
        "--interval",
        "0.1",
        "-r",
        "1000",
        "--dir",
        work,
        "--",
        program("small_jit.c"),
        *script,
    )
    stacks = Recording(work).stacks()
    stacks.assert_chain("main", "run", "first", "phase_1", right=0.95)
    stacks.assert_chain("main", "run", "second", "phase_2", right=0.95)


def test_lost_samples_are_logged(work, program):
    require_engine("ptrace")
    command = [program("undisturbed.c"), "traces_its_child"]
    result = cairn("agent", "--engine", "ptrace", "-r", "1000", "--dir", work, "--", *command)
    assert Recording(work).report()["lost"] and result.stderr.count("are being lost") == 1


def test_a_wait_goes_on_from_period_to_period(work, program):
    with waiting([program("attached.c"), "simple"]) as target:
        with agent(work / "out", "--mode", "wall", "-p", target.pid):
            await_periods(work / "out", 20)
    for path in recordings(work / "out")[2:9:3]:
        assert Recording(path).stacks().complete().share("main", "simple", "read") == 1
    report = Recording(work / "out").report()
    assert report["samples"] * report["period_ns"] == pytest.approx(report["duration_ns"], rel=0.2)


def test_all_follows_short_processes_and_lets_go_of_their_files(work, program):
    require_engine("bpf")
    require_namespaces()
    subject = program("attached.c")
    brief = compile_program(work, "attached.c", "-DSECONDS=0.02", output="brief")
    with (
        waiting([*IN_PID_NAMESPACE, subject, "simple"]) as first,
        waiting([subject, "family", "0"]) as outsider,
    ):
        enter = inside(only_child(first.pid))
        with agent(work / "out", "--all", "-r", "50", program=[*enter, CAIRN]) as process:

            def held():
                maps = Path(f"/proc/{process.own_pid}/maps").read_text()
                return maps.count("/memfd:module") + maps.count(f"{work}/run-")

            before = held()
            go_on(outsider)
            script = f"for i in $(seq 40); do cp {brief} run-$i && ./run-$i executed; done"
            run([*enter, f"--wd={work}", "sh", "-c", script])
            assert outsider.wait() == 0
            assert held() > before
            wait_until(lambda: held() <= before)
    stacks = Recording(work / "out").stacks()
    stacks.assert_whole("_start", "main", "executed", "executed_leaf", least=15)
    assert not {"family", "old_thread", "new_thread"} & {n for s in stacks.counts for n in s}


def test_the_units_capabilities_name_another_users_code(work):
    """It also runs for so many periods that the decoders of the runtimes are replaced."""
    require_engine("bpf")
    require_namespaces()
    names = re.search(r"^CapabilityBoundingSet=(.*)", UNIT.read_text(), re.M)[1].split()
    caps = ",".join(f"+{name.removeprefix('CAP_').lower()}" for name in names)
    limited = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups", "--no-new-privs"]
    limited += [f"--bounding-set=-all,{caps}", f"--inh-caps={caps}", f"--ambient-caps={caps}"]
    private = work / "private"
    private.mkdir(mode=0o700)
    shutil.chown(private, 65534)
    python = shutil.copy("/usr/bin/python3", private)
    library = shutil.copy(run(["gcc", "-print-file-name=libc.so.6"]).stdout.strip(), private)
    reader = f"echo ready 1; exec env LD_PRELOAD={library} dd if=/dev/zero of=/dev/null bs=1M"

    with contextlib.ExitStack() as stack:
        first = stack.enter_context(waiting([*IN_PID_NAMESPACE, *AS_USER, python, "-c", PYTHON]))
        enter = inside(only_child(first.pid))
        stack.enter_context(waiting([*enter, *AS_USER, "ruby", "--disable-gems", "-e", RUBY]))
        dd = only_child(stack.enter_context(waiting([*enter, *AS_USER, "sh", "-c", reader])).pid)
        wait_until(lambda: Path(f"/proc/{dd}/comm").read_text() == "dd\n")
        wait_until(lambda: library in Path(f"/proc/{dd}/maps").read_text())
        os.unlink(library)  # as an upgrade does
        program = [*enter, "unshare", "--mount", *limited, shutil.copy(CAIRN, work)]
        with agent(work / "out", "--all", "--engine", "bpf", program=program):
            await_periods(work / "out", 40)

    late = Recording(work / "late")
    late.path.mkdir()
    for path in recordings(work / "out")[20:]:
        path.rename(late.path / path.name)
    assert late.stacks("--process", "python3").share("Py_BytesMain", "<module>", "spin") > 0.95
    assert late.stacks("--process", "ruby").share("Kernel#loop", "Object#spin") > 0.95
    assert late.stacks("--process", "dd").share("__libc_start_main", "vfs_read_[k]") > 0.5


def test_a_missing_capability_is_logged_once(work, program):
    require_engine("bpf")
    require_namespaces()
    with waiting([*IN_PID_NAMESPACE, *AS_USER, program("attached.c"), "simple"]) as first:
        limited = [*inside(only_child(first.pid)), "setpriv", "--bounding-set=-sys_ptrace", CAIRN]
        log = run([*limited, "agent", "--all", "--dir", work, "-d", "0.1"]).stderr
    assert log.count("needs CAP_SYS_PTRACE") == 1


def test_the_unit_is_valid(work):
    if not shutil.which("systemd-analyze"):
        pytest.skip("this needs systemd-analyze")
    unit = work / UNIT.name
    unit.write_text(UNIT.read_text().replace("ExecStart=cairn", f"ExecStart={CAIRN}"))
    assert UNIT.name not in run(["systemd-analyze", "verify", "--man=no", unit]).stderr


def test_a_container_is_known_by_its_cgroup(work, cgroup, program):
    require_engine("bpf")
    scope = cgroup / "inside" / f"docker-{CONTAINER}.scope"
    scope.mkdir()
    try:
        with agent(work / "out", "--cgroup", scope, env={"OTEL_SERVICE_NAME": "cart"}):
            for _ in "12":  # It outlasts the cgroup's being empty.
                script = f"echo $$ >{scope}/cgroup.procs; exec {program('attached.c')} executed"
                run(["sh", "-c", script])
    finally:
        scope.rmdir()
    merged = Recording(work / "out")
    stacks = merged.stacks("--threads", "--container", CONTAINER[:12]).having("executed_leaf")
    assert len({frames[0] for frames in stacks.counts}) == 2
    assert merged.report()["service"] == "cart"
    assert merged.report("--container", "fedc")["samples"] == 0


def test_the_folder_keeps_its_size_and_others_files(work):
    folder = work / "out"
    folder.mkdir()
    others = [folder / "mine.cairn", folder / "agent-20200101T000000.000Z-1000ms.cairn"]
    for path in others:
        path.write_text("precious")
    with spinning() as target:
        for _ in "12":  # The second run counts what the first has left.
            with agent(folder, "-p", target.pid, "--dir-size", "24K"):
                rival = cairn("agent", "-p", target.pid, "--dir", folder, status=1)
                await_periods(folder, 7)
    assert "another agent" in rival.stderr
    assert all(path.read_text() == "precious" for path in others)
    own = set(recordings(folder)) - set(others)
    assert len(own) >= 2 and sum(path.stat().st_blocks * 512 for path in own) <= 24 * 1024
    result = cairn("report", "--json", folder)
    assert json.loads(result.stdout)["samples"] and result.stderr.count("leaving it out") == 2


def test_a_full_disk_does_not_stop_it(work):
    require_namespaces()
    (work / "disk").mkdir()
    mount = "mount -t tmpfs -o size=64k none disk; cat /dev/zero >disk/filler 2>&-"
    program = ["unshare", "--mount", "sh", "-c", f'{mount}; exec "$@"', "-", CAIRN]
    with spinning() as target:
        with agent("disk/new/out", "-p", target.pid, program=program, cwd=work) as process:
            disk = Path(f"/proc/{process.pid}/cwd/disk")
            assert "No space left" in process.stderr.readline()
            os.truncate(disk / "filler", 40 * 1024)
            assert "saving profiles again" in process.stderr.readline()
            await_periods(disk / "new/out", 10)  # more than there is room for


@pytest.mark.parametrize(
    "options,status,words",
    [
        ("", 2, "give --push URL or --dir PATH"),
        ("--dir out --dir-size 100", 2, "at least 16K"),
        ("--dir out --interval 0", 2, "from 100ms"),
        ("--dir out --spool spool", 2, "need --push"),
        ("--dir /dev/null", 1, "Not a directory"),
    ],
)
def test_refusals(work, program, options, status, words):
    with waiting([program("attached.c"), "simple"]) as target:
        result = cairn("agent", "-p", target.pid, *options.split(), status=status, cwd=work)
    assert words in result.stderr
