"""How the agent sends: the formats, outages, the spool and credentials."""

import contextlib
import os
import re
import shutil
import signal
import time
from urllib.parse import parse_qs, urlsplit

import pytest

import recording_format
from receiver import babbles, closes, receiver, stacks_of, stalls, status
from support import CAIRN, about, cairn, require_namespaces, run, started, wait_until
from test_export_clients import pprof, pprof_totals

SECRET = "s3cr3t-t0ken"
DIRECT = {"no_proxy": "*"}
OUTAGE_S = float(os.environ.get("CAIRN_TEST_OUTAGE_SECONDS", 2))


@pytest.fixture
def spool(work):
    return work / "spool"


@pytest.fixture
def known(two_processes, spool):
    """A recording that waits in the spool, as if an earlier run had left it."""
    spool.mkdir()
    shutil.copy(two_processes.path, spool / "unsent-1-0.cairn")
    return two_processes


def waiting(spool):
    return list(spool.glob("unsent-*.cairn"))


class Agent:
    def __init__(self, process, log_path):
        self.process, self.log_path = process, log_path
        self.wait_for("cairn: profiling ")

    def wait_for(self, text):
        wait_until(lambda: text in self.log_path.read_text() or self.process.poll() is not None)
        assert text in self.log_path.read_text()

    def stop(self):
        """Returns its log."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait() == 0
        return self.log_path.read_text()


@contextlib.contextmanager
def agent(spool, *options, env=None, pid=None, program=(CAIRN,)):
    """Without a `pid`, it watches a process that only sleeps."""
    with started(["sleep", "1000"]) as idle:
        target = ["-p", pid] if pid else ["-p", idle.pid, "--engine", "ptrace"]  # quick to start
        command = [*program, "agent", *target, "--spool", spool, *options]
        log_path, env = spool.with_name("log"), {**DIRECT, **(env or {})}
        with open(log_path, "w") as log, started(map(str, command), env, stderr=log) as process:
            yield Agent(process, log_path)


def deliver(spool, *options, env=None):
    """Runs an agent until the spool is empty, and returns its log."""
    with agent(spool, *options, env=env) as running:
        wait_until(lambda: not waiting(spool))
        return running.stop()


def test_otlp_holds_what_the_recording_holds(known, spool):
    with receiver() as server:
        env = {"OTEL_RESOURCE_ATTRIBUTES": "zone=1,team=a%2Cb, zone = 3"}
        deliver(spool, "--push", f"{server.url}/base/", env=env)
    (request,) = server.accepted
    assert request.path == "/base/v1development/profiles"
    assert request.headers["Content-Type"] == "application/x-protobuf"
    samples = server.samples()
    assert stacks_of(samples).counts == known.stacks().counts
    assert {tuple(sample["types"]) for sample in samples} == {
        ("samples", "count", "cpu", "nanoseconds")
    }
    assert all((sample["team"], sample["zone"]) == ("a,b", "3") for sample in samples)
    children = [sample for sample in samples if sample["service.name"] == "child"]
    assert stacks_of(children).counts == known.stacks("--process", "child").counts
    frames = {frame["name"]: frame for sample in samples for frame in sample["frames"]}
    assert frames["recurse"]["file"].endswith("two_processes.c") and frames["recurse"]["line"]
    assert frames["recurse"]["profile.frame.type"] == "native"
    assert re.fullmatch("[0-9a-f]{40}", frames["recurse"]["process.executable.build_id.gnu"])


def test_pyroscope_gets_one_pprof_for_each_service(known, spool, work):
    with receiver() as server:
        env = {"OTEL_RESOURCE_ATTRIBUTES": "team.name=a{b}"}
        deliver(spool, "--push", server.url, "--protocol", "pyroscope", env=env)
    assert len(server.accepted) == 2
    for request in server.accepted:
        url = urlsplit(request.path)
        query = {key: value for key, (value,) in parse_qs(url.query).items()}
        service, labels = re.fullmatch(r"(\w+)\{(.*)\}", query["name"]).groups()
        assert (url.path, query["format"], labels) == ("/ingest", "pprof", "team_name=a_b_")
        assert 0 < int(query["until"]) - int(query["from"]) < 100
        (work / "sent.pb.gz").write_bytes(request.body)
        totals = pprof_totals(work / "sent.pb.gz")
        assert totals["spin", "total"] == known.stacks("--process", service).having("spin").total
        assert "thread" in pprof(work / "sent.pb.gz", "-tags")


def test_the_keys_of_a_pyroscope_series_are_distinct_and_valid(known, spool):
    with receiver() as server:
        env = {"OTEL_RESOURCE_ATTRIBUTES": "a.b=1,a_b=2,a-b=3,9x=4,__name__=5"}
        deliver(spool, "--push", server.url, "--protocol", "pyroscope", env=env)
    (name,) = parse_qs(urlsplit(server.accepted[0].path).query)["name"]
    assert name.endswith("{a_b=1,a_b_2=2,a_b_3=3,key_9x=4,key___name__=5}")


@pytest.mark.parametrize("is_told", [True, False])
def test_a_large_profile_is_split_and_no_part_is_sent_twice(known, spool, is_told):
    def takes_little(handler, request):
        if len(server.accepted) == 1 and server.is_down:
            return status(503)(handler, request)
        return status(200 if len(request.body) <= limit else 413)(handler, request)

    with receiver() as server:
        deliver(spool, "--push", server.url)
    limit = len(server.accepted[0].body) - 1
    shutil.copy(known.path, spool / "unsent-1-0.cairn")
    with receiver(answer=takes_little) as server:
        options = ["--push", server.url, *["--request-size", limit] * is_told]
        server.is_down = True
        with agent(spool, *options) as first:
            wait_until(lambda: server.accepted and server.tried[-1] is not server.accepted[0])
            assert "1 profile waits in" in first.stop()
        server.is_down = False
        deliver(spool, *options)
    assert is_told == all(len(request.body) <= limit for request in server.tried)
    assert stacks_of(server.samples()).counts == known.stacks().counts


def test_requests_grow_again_when_the_server_takes_more(spool):
    spool.mkdir()
    recording = recording_format.Recording()
    for number in range(256):
        recording.sample(["main", f"f{number}"])
    recording.save(spool / "unsent-1-0.cairn")
    with receiver(*[status(413)] * 8) as server:
        deliver(spool, "--push", server.url)
    assert 0 < len(server.accepted) < 128


@pytest.mark.parametrize(
    "fault, cause",
    [
        (closes, "closes the connection early"),
        (babbles, "not HTTP"),
        (stalls, "does not answer in time"),
        (status(503), "status 503"),
    ],
)
def test_a_fault_is_logged_once_and_outlasted(known, spool, fault, cause):
    with receiver(fault, fault) as server:
        log = deliver(spool, "--push", server.url, env={"OTEL_EXPORTER_OTLP_TIMEOUT": "500"})
    assert (log.count(cause), log.count("works again")) == (1, 1), log
    assert len(server.tried) >= 3 and server.accepted[0].body == server.tried[0].body


def test_retry_after_is_obeyed(known, spool):
    with receiver(status(429, Retry_After=2)) as server:
        deliver(spool, "--push", server.url)
    assert server.tried[1].time - server.tried[0].time >= 2


@pytest.mark.parametrize(
    "answer, cause",
    [
        (status(400), "status 400"),
        (status(302, Location="/elsewhere"), "status 302"),
        (status(200, b"\x0a\x02\x08\x01"), "rejects some profiles"),
        (status(200, b"<html>Welcome</html>"), "not OTLP"),
    ],
)
def test_what_must_not_be_retried_is_counted(known, spool, answer, cause):
    with receiver(answer=answer) as server:
        log = deliver(spool, "--push", server.url)
    assert len(server.tried) == 1 and cause in log
    assert f"{known.report()['samples']} samples were in requests" in log


@pytest.mark.parametrize("code, protocol", [(401, "otlp"), (500, "pyroscope")])
def test_a_server_that_refuses_all_does_not_drain_the_spool(known, spool, code, protocol):
    for number in range(2, 21):
        shutil.copy(known.path, spool / f"unsent-{number}-0.cairn")
    with receiver(status(code), status(code)) as server:
        log = deliver(spool, "--push", server.url, "--protocol", protocol)
    first, second, third = server.tried[:3]
    assert second.time - first.time >= 0.25 and third.time - second.time >= 0.5
    assert len(server.tried) == {"otlp": 20, "pyroscope": 40}[protocol]  # none twice
    assert log.count(f"status {code}") == 1


def test_one_folder_under_two_names_is_not_blamed_on_another_agent(spool):
    with receiver(is_listening=False) as server:
        options = ["--push", server.url, "--spool", spool, "--dir", f"{spool}/"]
        assert "a folder each" in cairn("agent", *options, "--", "true", status=125).stderr


def test_a_login_page_is_not_taken_for_pyroscope(known, spool):
    with receiver(answer=status(200, b"\n<!DOCTYPE html>")) as server:
        log = deliver(spool, "--push", server.url, "--protocol", "pyroscope")
    assert "a web page" in log and f"{known.report()['samples']} samples were in requests" in log


def test_the_end_of_refusals_is_logged_with_their_count(known, spool):
    shutil.copy(known.path, spool / "unsent-2-0.cairn")
    with receiver(status(401)) as server:
        log = deliver(spool, "--push", server.url)
    assert f"works again; {known.report()['samples']} samples were not accepted" in log


def test_sigterm_does_not_wait_for_a_stalled_server(known, spool):
    with receiver(answer=stalls) as server:
        env = {"OTEL_EXPORTER_OTLP_TIMEOUT": "0"}  # no limit
        with agent(spool, "--push", server.url, env=env) as running:
            wait_until(lambda: server.tried)
            running.stop()
    assert len(waiting(spool)) == 1


def test_credentials_are_sent_and_never_logged(known, spool, work):
    (work / "headers").write_bytes(f"\ufeff# ours\r\n\r\n# old\rX-Token:  {SECRET} \r\n".encode())
    with receiver(status(503, SECRET.encode())) as server:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1/unused",
            "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT": server.url.replace("//", f"//me:{SECRET}@")
            + f"/whole?key={SECRET}",
            "OTEL_EXPORTER_OTLP_HEADERS": f"x-token=stale,X-Other=Bearer%20{SECRET}\n",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "none",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "HTTP/Protobuf",
        }
        log = deliver(spool, "--headers", work / "headers", env=env)
    (request,) = server.accepted
    assert request.path == f"/whole?key={SECRET}" and "Content-Encoding" not in request.headers
    assert request.headers.get_all("X-Token") == [SECRET]
    assert request.headers["X-Other"] == f"Bearer {SECRET}"
    assert request.headers["Authorization"].startswith("Basic ")
    assert "status 503" in log and SECRET not in log


def test_nothing_is_sent_while_the_token_is_being_replaced(known, spool, work):
    def empties_the_file(handler, request):
        (work / "headers").write_text("")
        return status(503)(handler, request)

    (work / "headers").write_text("X-Token: old")
    with receiver(empties_the_file) as server:
        with agent(spool, "--push", server.url, "--headers", work / "headers") as running:
            running.wait_for("headers has no line")
            (work / "headers").write_text("X-Token: new")
            wait_until(lambda: not waiting(spool))
            running.stop()
    assert [request.headers["X-Token"] for request in server.tried] == ["old", "new"]


def make_certificate(path):
    """With its key, and signed by itself."""
    command = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN={path.stem}".split()
    run([*command, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", path, "-out", path])
    return str(path)


def test_tls_is_verified_both_ways(known, spool, work):
    certificate = make_certificate(work / "server.pem")
    with receiver(certificate=certificate) as server:
        with agent(spool, "--push", server.url) as doubting:
            doubting.wait_for("cannot be verified")
            doubting.stop()
        assert not server.tried
        names = ["CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY"]
        env = {f"OTEL_EXPORTER_OTLP_{name}": certificate for name in names}
        deliver(spool, "--push", server.url, env=env)
    assert len(server.accepted) == 1


def test_a_named_authority_replaces_the_systems(known, spool, work):
    require_namespaces()
    (work / "system").mkdir()
    certificate = make_certificate(work / "system/server.pem")
    run(["openssl", "rehash", work / "system"])
    script = f'mount --bind {work}/system /etc/ssl/certs && exec "$@"'
    program = ["unshare", "--mount", "sh", "-c", script, "-", CAIRN]
    env = {"OTEL_EXPORTER_OTLP_CERTIFICATE": make_certificate(work / "other.pem")}
    env["OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"] = certificate
    with receiver(certificate=certificate) as server:
        with agent(spool, "--push", server.url, env=env, program=program) as running:
            wait_until(lambda: server.tried or "cannot be verified" in running.log_path.read_text())
    assert not server.tried


@pytest.mark.parametrize(
    "options, env, message",
    [
        (["--push", "127.0.0.1:4318"], {}, "must begin with http"),
        (["--push", "ftp://127.0.0.1"], {}, "must begin with http"),
        (["--push", "http://"], {}, "malformed"),
        (["--push", f"http://127.0.0.1:{SECRET}"], {}, "malformed"),
        (["--push", f"http://me:{SECRET}@127.0.0.1:1"], {}, "every user can see"),
        (["--push", f"http://127.0.0.1:1/{SECRET}@127.0.0.1:1"], {}, "as %2F"),
        (["--push", f"http://127.0.0.1:1?{SECRET}@127.0.0.1:1"], {}, "as %3F"),
        (["--push", f"http://127.0.0.1:1#{SECRET}@127.0.0.1:1"], {}, "as %23"),
        (["--spool", "/dev/null/spool"], {}, "cannot make the folder /dev/null/spool"),
        (["--spool", "/proc"], {}, "cannot write in /proc"),
        (["--spool-size", "much"], {}, "takes a size"),
        (["--headers", "/absent"], {}, "cannot read the headers"),
        (["--dir", "/dev/null/a", "--spool", "/dev/null/a"], {}, "a folder each"),
        (
            [],
            {"OTEL_EXPORTER_OTLP_CLIENT_KEY": "/dev/null"},
            "needs OTEL_EXPORTER_OTLP_CLIENT_CERT",
        ),
        (["--headers", "/dev/null"], {}, "has no line"),
        (["--protocol", "parca"], {}, "use otlp or pyroscope"),
        ([], {"OTEL_EXPORTER_OTLP_HEADERS": f"a=b,{SECRET}"}, "entry 2"),
        ([], {"OTEL_EXPORTER_OTLP_HEADERS": "a=b%0d%0aEvil: 1"}, "entry 1"),
        ([], {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "only http/protobuf"),
        ([], {"OTEL_EXPORTER_OTLP_TIMEOUT": "10s"}, "milliseconds"),
    ],
)
def test_wrong_settings_are_refused_at_the_start(spool, options, env, message):
    with receiver(is_listening=False) as server:
        usual = ["--push", server.url, "--spool", spool, "-d", "1"]
        result = cairn("agent", *usual, *options, "--", "true", env=env, status=None)
    assert result.returncode and message in result.stderr and SECRET not in result.stderr


def test_a_spool_has_one_agent_and_keeps_other_files(known, spool):
    (spool / "notes.txt").write_text("mine")
    (spool / "unsent-0-0.cairn").write_bytes(known.path.read_bytes()[:-40])
    with receiver(is_listening=False) as server, agent(spool, "--push", server.url) as first:
        first.wait_for("damaged profile")
        second = cairn("agent", "--push", server.url, "--spool", spool, "--", "true", status=None)
        assert "another agent" in second.stderr
    assert sorted(path.name for path in spool.iterdir()) == ["notes.txt", "unsent-1-0.cairn"]


def cpu_seconds(pid):
    with open(f"/proc/{pid}/schedstat") as file:
        return int(file.read().split()[0]) / 1e9


@contextlib.contextmanager
def busy():
    with started(["sh", "-c", "echo; while :; do :; done"]) as process:
        process.stdout.readline()  # Until then it may still be a wrapper, with another name.
        yield process


def test_a_full_spool_drops_the_oldest(known, spool):
    with receiver(is_listening=False) as server, busy() as target:
        options = ["--push", server.url, "--spool-size", "1", "--interval", "0.2", "-r", "200"]
        with agent(spool, *options, pid=target.pid) as running:
            running.wait_for("spool is full")
            log = running.stop()
    assert log.count("spool is full") == 1 and re.search(r"[1-9]\d* profiles? w\w+ dropped", log)
    assert len(waiting(spool)) == 1 and not (spool / "unsent-1-0.cairn").exists()


def test_a_spool_that_is_removed_is_made_again(spool):
    with receiver(is_listening=False) as server, busy() as target:
        options = ["--push", server.url, "--interval", "0.1", "-r", "200"]
        with agent(spool, *options, pid=target.pid):
            wait_until(lambda: waiting(spool))
            wait_until(lambda: shutil.rmtree(spool, ignore_errors=True) or not spool.exists())
            wait_until(lambda: waiting(spool))


def test_a_full_disk_does_not_stop_the_sending(work):
    require_namespaces()
    (work / "disk").mkdir()
    mount = "mount -t tmpfs -o size=64k none disk; cat /dev/zero >disk/filler 2>&-"
    program = ["unshare", "--mount", "--wd", work, "sh", "-c", f'{mount}; exec "$@"', "-", CAIRN]
    with receiver() as server, busy() as target:
        options = ["--push", server.url, "--spool", "disk/spool", "--interval", "0.1", "-r", "200"]
        with agent(work / "unused", *options, pid=target.pid, program=program) as running:
            wait_until(lambda: len(server.accepted) >= 2)
            os.truncate(f"/proc/{running.process.pid}/cwd/disk/filler", 0)
            running.wait_for("the spool has room again")
            assert running.stop().count("No space left") == 1
    assert {sample["process.pid"] for sample in server.samples()} == {target.pid}


def test_every_profile_arrives_across_an_outage_and_a_restart(spool):
    """The target works only while an agent watches it, so all its time has to arrive."""

    def work_for(seconds):
        target.send_signal(signal.SIGCONT)
        time.sleep(seconds)
        target.send_signal(signal.SIGSTOP)

    with receiver(is_listening=False) as server, busy() as target:
        target.send_signal(signal.SIGSTOP)
        options = ["--push", server.url, "--interval", OUTAGE_S / 6, "-r", "500"]
        env = {"OTEL_SERVICE_NAME": "shop"}
        with agent(spool, *options, env=env, pid=target.pid) as first:
            before = cpu_seconds(target.pid)
            work_for(OUTAGE_S)
            assert first.stop().count("cannot send") == 1 and len(waiting(spool)) > 2
        with agent(spool, *options, env=env, pid=target.pid) as second:
            server.listen()
            work_for(1)
            wait_until(lambda: not waiting(spool))
            second.stop()
        used = cpu_seconds(target.pid) - before
    samples = server.samples()
    arrived = sum(sample["count"] * sample["period_ns"] for sample in samples) / 1e9
    print(f"{arrived:.3f} s of {used:.3f} s arrived, in {len(server.accepted)} requests")
    assert arrived == (pytest.approx(used, rel=0.05) if OUTAGE_S >= 60 else about(used))
    assert not waiting(spool)
    labels = {
        (s["service.name"], s["host.name"], s["process.pid"], s["thread.name"]) for s in samples
    }
    assert labels == {("shop", os.uname().nodename, target.pid, "sh")}
