"""Targets with a root of their own: their files are looked for there, and nowhere else."""

import shutil

import pytest

from attaching import for_each_engine, only_child, record_to_its_end, waiting
from support import (
    AS_USER,
    CAIRN,
    IN_PID_NAMESPACE,
    cairn,
    compile_program,
    record,
    require_namespaces,
    require_root,
    run,
    unprivileged_cairn,
)

CHAIN = ("main", "simple", "leaf")


def split(work, *flags):
    """Builds `app` and `app.debug`, which alone has the names."""
    app = compile_program(work, "attached.c", "-g", *flags, output="app")
    run(["objcopy", "--only-keep-debug", "app", "app.debug"], cwd=work)
    run(["objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app"], cwd=work)
    return app


def record_in_private_tmpfs(work, engine, script):
    """`script` runs in an empty folder that only it can see. `ptrace` gets no privileges."""
    as_user = engine == "ptrace"
    unshare = [*AS_USER, *IN_PID_NAMESPACE, "-Ur"] if as_user else IN_PID_NAMESPACE
    require_namespaces(unshare)
    (work / "private").mkdir(exist_ok=True)
    script = f"mount -t tmpfs none private && cd private && {script}"
    with waiting([*unshare, "sh", "-c", script], cwd=work) as target:
        assert target.own_pid == 1
        program = unprivileged_cairn(work) if as_user else [CAIRN]
        return record_to_its_end(work, engine, target, only_child(target.pid), program=program)


@for_each_engine
def test_a_private_tmpfs_with_a_split_debug_file(work, engine):
    split(work)
    script = "cp ../app ../app.debug . && exec ./app simple"
    record_in_private_tmpfs(work, engine, script).stacks().assert_whole(*CHAIN)


@for_each_engine
def test_a_link_does_not_lead_out_to_the_host(work, engine):
    split(work)
    (work / "hidden").mkdir()
    (work / "app.debug").rename(work / "hidden/app.debug")
    script = (
        f"mount -t tmpfs none {work}/hidden && ln -s {work}/hidden/app.debug . && "
        "cp ../app . && exec ./app simple"
    )
    (work / "private").mkdir()
    shutil.copy(work / "hidden/app.debug", work / "private")
    stacks = record_in_private_tmpfs(work, engine, script).stacks()
    assert stacks.complete().total >= 20
    assert stacks.having("leaf").total == 0


@for_each_engine
def test_the_hosts_file_is_not_shown_as_a_containers_source(work, engine):
    (work / "private").mkdir()
    (work / "private/job.py").write_text("host_secret = 1\n" * 9)
    (work / "job.py").write_text(
        "import os, time\ndef job():\n    while time.process_time() < 0.2: sum(range(999))\n"
        "print('ready', os.getpid(), flush=True)\ninput()\njob()\n"
    )
    script = "cp ../job.py . && exec /usr/bin/python3 $PWD/job.py"
    recording = record_in_private_tmpfs(work, engine, script)
    result = cairn("report", "--lines", "job", recording.path)
    assert "host_secret" not in result.stdout
    assert "another file in the container" in " ".join((result.stdout + result.stderr).split())


@for_each_engine
@pytest.mark.parametrize("moment", ["before_exec", "after_exec"])
def test_a_chroot(work, engine, moment):
    require_root()
    jail = work / "jail"
    jail.mkdir()
    if moment == "before_exec":
        split(jail, "-static")
        (jail / "debug").mkdir()
        (jail / "app.debug").rename(jail / "debug/real")
        (jail / "app.debug").symlink_to("/debug/real")
        command = ["chroot", jail, "/app", "simple"]
    else:
        command = [split(work), "jailed", jail]
    with waiting(command) as target:
        record_to_its_end(work, engine, target).stacks().assert_whole(*CHAIN)


def test_a_chroot_can_be_unmounted_while_cairn_records(work):
    require_namespaces()
    compile_program(work, "attached.c", "-static")
    (work / "jail").mkdir()
    script = (
        "mount -t tmpfs none jail && mkdir -p jail/usr/bin && cp attached jail/usr/bin && "
        "chroot jail /usr/bin/attached executed && "
        "for try in $(seq 50); do umount jail && exit; sleep 0.1; done; false"
    )
    recording = record(work, ["sh", "-c", script], "bpf", under=["unshare", "--mount"])
    recording.stacks().assert_whole("main", "executed", "executed_leaf")
