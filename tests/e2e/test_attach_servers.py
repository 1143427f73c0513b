"""Debian's Redis and nginx, attached to under load on the loopback interface."""

import contextlib
import re
import shutil
import socket
from pathlib import Path

import pytest

from attaching import attached, for_each_engine, stop_when_sampled
from support import TOOLS, run, started, wait_until

REQUESTS = 15000
NGINX_CONFIGURATION = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    gzip on;
    server {{ listen 127.0.0.1:{port} reuseport; root .; }}
}}
"""


def find(*candidates):
    found = next(filter(None, map(shutil.which, candidates)), None)
    if not found:
        pytest.skip(f"{candidates[0]} is missing: run scripts/install-packages and -test-tools")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(command, port, work):
    def listens():
        assert server.poll() is None, server.stderr.read()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with started(command, cwd=work) as server:
        wait_until(listens)
        yield server


def assert_profiled(recording, *chain):
    assert recording.stacks().having(*chain).total >= 150
    assert recording.complete_share() >= 0.99


@for_each_engine
def test_redis(work, engine):
    # The server is a link to this program, in a package that would start a service.
    (work / "redis-server").symlink_to(find("redis-check-rdb"))
    port = free_port()
    command = [work / "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    address = ["-h", "127.0.0.1", "-p", port]
    load, loads = ["redis-benchmark", *address, "-q", "-n", REQUESTS, "-c", 4, "incr", "count"], []
    with serving(command, port, work) as server:
        with attached(work, engine, "-p", server.pid) as recording:
            stop_when_sampled(recording, lambda: loads.append(run(load)))
        assert int(run(["redis-cli", *address, "get", "count"]).stdout) == REQUESTS * len(loads)
        assert "total_error_replies:0" in run(["redis-cli", *address, "info", "stats"]).stdout
    assert_profiled(recording, "main", "aeMain")


@for_each_engine
def test_nginx_with_its_workers(work, engine):
    nginx, wrk = find("/usr/sbin/nginx", TOOLS / "nginx/usr/sbin/nginx"), find("wrk")
    port = free_port()
    (work / "nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port))
    (work / "index.html").write_text(Path(__file__).read_text())
    options = ["-d1s", "-t1", "-c32", "--timeout=60s", "-H", "Accept-Encoding: gzip"]

    def load():
        said = run([wrk, *options, f"http://127.0.0.1:{port}/"]).stdout
        assert "Socket errors" not in said and "Non-2xx" not in said, said
        answers.append(int(re.search(r"(\d+) requests in", said)[1]))

    answers = []
    with serving([nginx, "-p", work, "-e", "error.log", "-c", "nginx.conf"], port, work) as server:
        with attached(work, engine, "-p", server.pid) as recording:
            stop_when_sampled(recording, load)
        assert server.poll() is None
    assert sum(answers) > 0
    assert_profiled(recording, "main", "ngx_master_process_cycle", "ngx_process_events_and_timers")
    workers = recording.stacks("--threads").having("ngx_process_events_and_timers").complete()
    assert len({frames[0] for frames in workers.counts}) == 2
