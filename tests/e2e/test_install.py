"""What is installed: the Debian package, the manual page and the completions."""

import os
import re
import shutil

import pytest

from conftest import scratch_folder
from support import AS_USER, BUILD, ROOT, Recording, cairn, require_engine, run, started

MANUALS = BUILD / "manuals"


def commands():
    return re.findall(r"^  (?!cairn |help )(\w+) ", cairn("--help").stdout, re.M)


def options_of(command):
    return re.findall(r"^ {2,6}(?:-\w, )?(--[\w-]+)", cairn(command, "--help").stdout, re.M)


@pytest.fixture(scope="module")
def package():
    """The package, and the folder that it was unpacked in."""
    if not os.access(BUILD, os.W_OK):
        pytest.skip("CMake packs only a build folder that it can write to")
    with scratch_folder() as folder:
        run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder])
        (path,) = folder.glob("cairn_*.deb")
        run(["dpkg-deb", "--extract", path, folder / "root"])
        yield path, folder / "root"


def test_the_package_is_whole(package):
    path, root = package
    needs = run(["dpkg-deb", "--field", path, "Depends"]).stdout
    assert all(name in needs for name in ["libcapstone", "libdw1", "libzstd1"])
    for name in [
        "include/cairn.h",
        "lib/systemd/system/cairn-agent.service",
        "share/man/man1/cairn.1",
        "share/bash-completion/completions/cairn",
        "share/doc/cairn/docs/command-line.md",
    ]:
        assert (root / "usr" / name).is_file()
    assert str(ROOT) not in run(["readelf", "-d", root / "usr/bin/cairn"]).stdout


@pytest.mark.parametrize("engine", ["bpf", "signal"])
def test_the_packaged_program_records_and_reports(package, program, work, engine):
    require_engine(engine)
    installed = [*(AS_USER if engine == "signal" else []), package[1] / "usr/bin/cairn"]
    run([*installed, "record", "--", program("two_processes.c")], cwd=work)
    assert "child_work" in run([*installed, "report"], cwd=work).stdout
    assert Recording(work / "profile.cairn").report()["engine"] == engine


def test_every_command_has_examples_and_is_in_the_manuals():
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", MANUALS / "cairn.1"])
    assert not page.stderr
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert len(commands()) >= 5
    for command in commands():
        assert f"cairn {command}" in cairn(command, "--help").stdout.partition("Examples:")[2]
        for option in set(options_of(command)) - {"--help"}:
            assert option in page.stdout and option in manual


def complete_in_bash(line, work):
    script = f"""source {MANUALS}/cairn; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _cairn; printf '%s\\n' "${{COMPREPLY[@]}}" """
    words = re.sub("[=:]", r" \g<0> ", line).split(" ")  # as readline splits it
    return run(["bash", "-c", script, "bash", *words], cwd=work).stdout.split()


def complete_in_fish(line, work):
    script = f"source {MANUALS}/cairn.fish; complete -C $argv[1]"
    text = run(
        ["fish", "--no-config", "-c", script, line], cwd=work, env={"HOME": str(work)}
    ).stdout
    return [row.partition("\t")[0] for row in text.splitlines()]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish])
def test_completions(complete, work):
    assert complete("cairn rec", work) == ["record"]
    assert sorted(complete("cairn report --", work)) == sorted(options_of("report"))
    assert complete("cairn export --format fire", work) == ["firefox"]
    assert complete("cairn record --mode w", work) == ["wall"]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish])
def test_the_command_to_profile_is_completed(complete, work):
    for start in ["record --", "record", "record --rate=9 -vo a", "agent --push http://a:1"]:
        assert "readlink" in complete(f"cairn {start} readli", work)
    for start in ["record -o", "record cat", "report"]:
        assert "readlink" not in complete(f"cairn {start} readli", work)
    assert complete("cairn record -r 9 --max-d", work) == ["--max-depth"]
    assert "--max-depth" not in complete("cairn record cat --max-d", work)


@pytest.mark.parametrize(
    "typed, completed",
    [
        ("expo\t--form\tfire\t", "export --format=firefox"),
        ("export --format fire\t", "export --format firefox"),
        ("record -- readli\t", "-- readlink"),
        ("record -r 9 readli\t", "9 readlink"),
        ("record -r 9 cat _cai\t", "cat _cairn"),
    ],
)
def test_completions_in_zsh(work, typed, completed):
    """It completes only in its line editor. There `cairn` is a function that writes its words."""
    shutil.copy(MANUALS / "_cairn", work)
    setup = f"fpath+={work}; autoload compinit; compinit -u -D; cairn() {{ echo $@ >{work}/words }}"
    (work / ".zshrc").write_text(setup)
    command = ["script", "--quiet", "--command", "zsh --no-globalrcs", os.devnull]
    with started(command, env={"ZDOTDIR": str(work), "TERM": "xterm"}, cwd=work) as shell:
        shell.communicate(f"cairn {typed}\nexit\n")
    assert (work / "words").read_text().strip().endswith(completed)
