"""What `cairn record` refuses, what it leaves to the command, and the files that it writes."""

import os
import re
import resource
import signal
import stat

import pytest

import firefox_profile
from support import (
    CAIRN,
    Recording,
    Stacks,
    record,
    record_command,
    require_root,
    require_namespaces,
    run,
    started,
    unprivileged_cairn,
)

STARTED = ["--", "echo", "started"]


@pytest.fixture
def steady(program):
    return [program("time_shares.c"), "steady", 0.1]


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["--", "no-such-command"], 127, "'no-such-command': command not found"),
        (["--", "./missing"], 127, "'./missing': No such file"),
        (["--", ""], 127, "command not found"),
        (["--", "./no-interpreter"], 127, "the interpreter that it names"),
        (["--", "./text"], 126, "'./text': Permission denied"),
        (["--", "./closed"], 126, "directory"),
        (["-o", "missing/x.cairn", *STARTED], 125, "missing/x.cairn: No such file"),
        (["-o", "closed/x.json.gz", *STARTED], 125, "closed/x.json.gz: Permission denied"),
        (["-o", "closed/x.cairn", *STARTED], 125, "denied; choose another place with -o"),
        (["-o", "closed", *STARTED], 125, "closed: Is a directory"),
        (["-o", "x" * 300, *STARTED], 125, "too long"),
        (["-o", "/dev/full", *STARTED], 125, "/dev/full: No space"),
        (["-o", "-", *STARTED], 2, "standard output"),
        (["--bogus", *STARTED], 2, "--bogus"),
        (["-F", "99", *STARTED], 2, "use --rate"),
        (["-g", *STARTED], 2, "always recorded"),
        (["--call-graph=dwarf", *STARTED], 2, "always recorded"),
        (["-a"], 2, "use --all"),
        (["-r", "0", *STARTED], 2, "--rate"),
        (["-r", "1e3", *STARTED], 2, "--rate"),
        (["-d", "0", *STARTED], 2, "--duration"),
        (["-d", "-1", *STARTED], 2, "--duration"),
        (["--max-depth", "0", *STARTED], 2, "--max-depth"),
        (["--engine", "steam", *STARTED], 2, "'steam'"),
        (["--mode", "x\ny", *STARTED], 2, "mode"),
        (["-o"], 2, "-o needs a value"),
        (["--"], 2, "no command"),
    ],
    ids=lambda value: " ".join(value)[:30] if isinstance(value, list) else "",
)
def test_bad_input_gets_one_line_and_costs_nothing(work, arguments, status, words):
    command = [*unprivileged_cairn(work), "record", *arguments]
    files = {"profile.cairn": 0o666, "profile.cairn.old": 0o666, "text": 0o644}
    for name, mode in {**files, "no-interpreter": 0o755}.items():
        (work / name).write_text(f"#!/missing/{name}\n")
        (work / name).chmod(mode)
    (work / "closed").mkdir(0o555)
    before = sorted(work.iterdir())

    result = run(command, status=status, cwd=work)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    assert result.stderr.startswith("cairn: ") and words in result.stderr
    assert sorted(work.iterdir()) == before
    assert all((work / name).read_text() == f"#!/missing/{name}\n" for name in files)


def test_the_earlier_recording_is_kept(work):
    for word in ("first", "second", "third"):
        run([*record_command(work, "signal"), "echo", word], cwd=work)
    assert Recording(work / "profile.cairn").report()["command"] == "echo third"
    assert Recording(work / "profile.cairn.old").report()["command"] == "echo second"


def test_only_a_recording_or_an_empty_file_is_replaced(work):
    path = work / "app.py"
    path.write_text("print()\n")
    path.chmod(0o666)
    result = record(work, ["echo", "started"], output="app.py", status=125).result
    assert "not a recording" in result.stderr and result.stdout == ""
    assert path.read_text() == "print()\n"
    assert {path.name for path in work.iterdir()} - {"bin"} == {"app.py"}

    path.write_text("")
    for word in ("first", "second"):
        assert record(work, ["echo", word], output="app.py").report()["command"] == f"echo {word}"


@pytest.mark.parametrize("output, status", [("x.cairn", 0), ("x.folded", 125)])
def test_a_recording_that_cannot_get_its_name_is_pointed_to(work, output, status):
    (work / output).write_text("earlier")
    (work / output).chmod(0o666)
    (work / f"{output}.old").mkdir()
    said = record(work, ["true"], output=output, status=status).result.stderr
    (kept,) = work.glob(".cairn-*")
    assert f"{output}.old: Is a directory" in said and str(kept) in said.splitlines()[-1]
    assert (work / output).read_text() == "earlier"


@pytest.mark.parametrize("umask", [0, 0o777])
@pytest.mark.parametrize("output", ["x.cairn", "x.folded"])
def test_a_recording_is_private(work, umask, output):
    (work / output).touch()
    (work / output).chmod(0o666)
    unprivileged_cairn(work)
    recording = record(work, ["sh", "-c", "umask"], output=output, umask=umask)
    assert stat.S_IMODE(recording.path.stat().st_mode) == 0o600
    assert int(recording.result.stdout, 8) == umask


def test_the_extension_picks_a_format(work, engine, steady):
    folded = record(work, steady, engine, output="x.folded").path
    Stacks.parse(folded.read_text()).assert_whole("main", "in_user_mode")
    compressed = record(work, steady, engine, output="x.json.gz").path
    assert compressed.read_bytes().startswith(b"\x1f\x8b")
    stacks = Stacks(firefox_profile.stacks_of(firefox_profile.load(compressed)))
    stacks.assert_whole("main", "in_user_mode")
    assert {path.name for path in work.iterdir()} - {"bin"} == {"x.folded", "x.json.gz"}


@pytest.mark.parametrize(
    "script, status",
    [("exit 3", 3), ("exit 127", 127), ("kill -TERM $$", 143), ("kill -KILL $$", 137)],
)
def test_the_exit_status_is_the_commands(work, engine, script, status):
    recording = record(work, ["sh", "-c", script], engine, status=status)
    assert recording.report()["engine"] == engine


def test_processes_that_outlive_the_command_are_counted(work, engine):
    script = "mkfifo up; /bin/true; (echo >up; read line <&3) & read line <up; exit 3"
    command = [*record_command(work, engine), "sh", "-c", f"exec 3<&0; {script}"]
    with started(command, cwd=work) as process:
        assert process.wait() == 3
    assert "1 of the command's processes was still" in Recording(work / "profile.cairn").notes()


def test_the_standard_streams_are_the_commands(work, engine):
    command = ["sh", "-c", "cat; echo complaint >&2; ls /proc/$$/fd"]
    result = record(work, command, engine, input="\0\udcff\n").result
    assert result.stdout == "\0\udcff\n0\n1\n2\n"
    assert result.stderr.startswith("complaint\n") and "\033" not in result.stderr


def test_a_pipe_ends_when_the_command_closes_it(work, engine):
    script = "exec <&- >&-; until test -e seen; do sleep 0.05; done"
    with started([*record_command(work, engine), "sh", "-c", script], cwd=work) as process:
        assert process.stdout.read() == ""
        with pytest.raises(BrokenPipeError):
            os.write(process.stdin.fileno(), b"unread")
        (work / "seen").touch()
        assert process.wait() == 0


@pytest.mark.parametrize("closed", [(2,), (0, 1, 2)])
def test_closed_streams_stay_closed(work, engine, program, closed):
    def close_streams():
        for fd in closed:
            os.close(fd)

    checks = [f"test ! -e /proc/$$/fd/{fd}" for fd in closed]
    command = ["sh", "-c", " && ".join([*checks, f"{program('stack_shapes.c')} recursion 50 >out"])]
    path = record(work, command, engine, ["-v"], "x.folded", preexec_fn=close_streams).path
    Stacks.parse(path.read_text()).assert_whole("main", "leaf")
    assert "cairn: " not in path.read_text()


def test_the_command_inherits_what_cairn_did(work, engine):
    def set_up_process():
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM, signal.SIGPROF])
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))
        os.nice(1)

    command = ["grep", "-hE", "^(SigBlk|SigIgn|Max)", "/proc/self/status", "/proc/self/limits"]
    recorded = record(work, command, engine, preexec_fn=set_up_process).result
    alone = run(command, preexec_fn=set_up_process)

    def visible(status):
        """glibc keeps signal 32 from programs, and posix_spawn() leaves it ignored."""
        return re.sub(r"(?<=SigIgn:\t)\w+", lambda mask: hex(int(mask[0], 16) & ~(1 << 31)), status)

    assert visible(recorded.stdout) == visible(alone.stdout)


def assert_stopped_early(recording, cause):
    assert float(recording.result.stdout.split()[-1]) > 1  # The program ran to its end.
    assert f"{recording.path.name}: {cause}; recording has stopped" in recording.result.stderr
    assert recording.report()["command"].endswith("steady 1.2")


def test_a_file_size_limit_stops_only_the_recording(work, engine, program):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    unprivileged_cairn(work)
    command = [program("time_shares.c"), "steady", 1.2]
    recording = record(work, command, engine, status=125, preexec_fn=limit_files)
    assert_stopped_early(recording, "File too large")


def test_a_full_disk_stops_only_the_recording(work, engine, program):
    require_namespaces()
    (work / "disk").mkdir()
    script = 'mount -t tmpfs -o size=4k none disk; "$@"; status=$?; cp disk/* .; exit $status'
    under = ["unshare", "--mount", "sh", "-c", script, "sh"]
    command = [program("time_shares.c"), "steady", 1.2]
    recording = record(work, command, engine, ["-r", 10000], "disk/x.cairn", under, status=125)
    assert_stopped_early(Recording(work / "x.cairn", recording.result), "No space left on device")


def test_the_summary_leads_with_where_the_time_is(work, steady):
    python = "/usr/bin/python3 -c 'import time\nwhile time.process_time() < 0.3: sum(range(999))'"
    said = record(work, ["sh", "-c", python]).result.stderr
    assert said.count("Self%") == 1 and "try: cairn report --tree --script " in said

    said = record(work, ["sh", "-c", f"{python}; {steady[0]} steady 1"]).result.stderr
    _, native, script = said.split("Self%")
    assert "time_shares" in native and "<module>" in script
    assert "of the samples have no frame in it" in script and "--tree --script" not in script


def test_a_discarded_recording_has_no_next_step(work):
    said = record(work, ["true"], output=os.devnull).result.stderr
    assert said.endswith("wrote the recording to /dev/null\n")


def test_under_sudo_the_recording_belongs_to_the_user(work):
    require_root()
    (work / "of_root").mkdir(0o755)
    for path, owner in [(work / "a.cairn", "nobody"), (work / "of_root/a.cairn", "root")]:
        run([CAIRN, "record", "-o", path, "--", "true"], env={"SUDO_USER": "nobody"})
        assert path.owner() == owner
