"""cairn view: the server, what it gives away, and the browser."""

import contextlib
import http.client
import json
import re
import shutil
import signal
import socket
from urllib.parse import parse_qs, urlsplit

import pytest

import firefox_profile
import recording_format
from live_format import SCRIPT, Label, LiveFile
from support import (
    CAIRN,
    NOBODY,
    PROGRAMS,
    cairn,
    compile_program,
    record,
    require_root,
    run,
    started,
    wait_until,
)

NO_DESKTOP = {"BROWSER": "", "DISPLAY": "", "WAYLAND_DISPLAY": "", "SSH_CONNECTION": ""}


class View:
    def __init__(self, process, url):
        self.process, self.url = process, url
        base = urlsplit(parse_qs(urlsplit(url).query)["symbolServer"][0])
        assert base.hostname == "127.0.0.1"
        self.port, self.base = base.port, base.path

    def fetch(self, path, method="GET", body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            return response.status, response.headers, response.read()

    def ask(self, what, **request):
        status, _, body = self.fetch(f"{self.base}/{what}/v1", "POST", json.dumps(request))
        assert status == 200
        return json.loads(body)

    def profile(self, work):
        (work / "served.json.gz").write_bytes(self.fetch(f"{self.base}/profile.json")[2])
        return firefox_profile.load(work / "served.json.gz")

    def stop(self):
        """Returns what it has said."""
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait() == 0
        return self.process.stderr.read()


@contextlib.contextmanager
def viewing(*arguments, env=None):
    with started([CAIRN, "view", *arguments], env={**NO_DESKTOP, **(env or {})}) as process:
        yield View(process, process.stdout.readline().strip())


@pytest.fixture
def own(two_processes, work):
    """That recording may be another user's."""
    return shutil.copy(two_processes.path, work)


def naming(work, *paths, **origin):
    """A recording with a script frame in each of these files."""
    file = LiveFile(**origin)
    file.sample(1, [Label("f", SCRIPT, file=path) for path in paths])
    return file.save(work / "named.cairn")


def test_the_real_client_gets_totals_source_and_assembly(two_processes, own, work):
    expected = {row["name"]: row for row in two_processes.report()["functions"]}["recurse"]
    with viewing(own, "--sources") as view:
        with firefox_profile.client(work / "served", view.url) as query:
            rows = query("thread", "functions", "--thread", "t-0", "--limit", "0")["functions"]
            row = next(row for row in rows if row["name"] == "recurse")
            annotated = query("function", "annotate", row["functionHandle"], "--mode", "all")
    assert row["totalSamples"] == expected["total"]
    assert not annotated["warnings"]
    assert "recurse(depth - 1);" in json.dumps(annotated["srcAnnotation"])
    instructions = annotated["asmAnnotations"][0]["instructions"]
    # A caller's address lies inside its call instruction.
    assert any(row["decodedString"].startswith("call") for row in instructions)


def test_the_own_page_is_served_too(own):
    with viewing(own) as view:
        _, headers, body = view.fetch(f"{view.base}/")
        assert f"{view.port}{view.base}/\n" in view.stop()
    assert headers["Content-Type"].startswith("text/html")
    assert body.decode() == cairn("export", "--format", "html", own).stdout


def test_nothing_is_served_without_the_token(two_processes):
    with viewing(two_processes.path) as view, viewing(two_processes.path) as other:
        assert view.base != other.base and len(view.base) > 40
        for path in ["/", "/profile.json", f"{other.base}/profile.json", view.base[:-1] + "/"]:
            for method in ["GET", "OPTIONS", "POST"]:
                status, headers, _ = view.fetch(path, method)
                assert status == 404 and "Access-Control-Allow-Origin" not in headers
        assert view.fetch(f"{view.base}/../../etc/hostname")[0] == 404
        status, headers, _ = view.fetch(f"{view.base}/source/v1", "OPTIONS")
        assert (status, headers["Access-Control-Allow-Origin"]) == (204, "*")


def test_bad_requests_are_answered_and_the_server_goes_on(two_processes, work):
    with viewing(two_processes.path) as view:
        for body in ["", "{", "[]", '{"file": 3}', "[" * 50_000]:
            for what in ["source", "asm"]:
                assert "error" in json.loads(view.fetch(f"{view.base}/{what}/v1", "POST", body)[2])
        assert view.fetch(f"{view.base}/source/v1", "POST", " " * 100_000)[0] == 413
        stacks = firefox_profile.stacks_of(view.profile(work))
    assert sum(stacks.values()) == two_processes.report()["samples"]


def test_only_files_that_the_profile_names_are_served(own):
    source = PROGRAMS / "two_processes.c"
    with viewing(own, "--sources") as view:
        assert view.ask("source", file=str(source)) == {"source": source.read_text()}
        for other in [PROGRAMS / "modes.h", f"{source}/../modes.h", "two_processes.c", ""]:
            assert "names no such" in view.ask("source", file=str(other))["error"]


def test_a_recording_from_elsewhere_gets_files_only_on_request(work):
    (work / "app.rb").write_text("text\n")
    path = naming(work, work / "app.rb", boot_id="another")
    with viewing(path) as view:
        assert "--sources" in view.ask("source", file=f"{work}/app.rb")["error"]
        assert list(firefox_profile.sources_of(view.profile(work)).values()) == [None]
        assert "add --sources" in view.stop()
    with viewing(path, "--sources") as view:
        assert view.ask("source", file=f"{work}/app.rb") == {"source": "text\n"}


def test_a_recording_that_passes_for_our_own_still_gets_only_source_code(work):
    (work / "id_key").write_text("secret\n")
    (work / "link.rb").symlink_to(work / "id_key")
    (work / "tool").write_text("#!/usr/bin/ruby\n")
    with viewing(naming(work, work / "id_key", work / "link.rb", work / "tool")) as view:
        for name in ["id_key", "link.rb"]:
            assert "does not look like" in view.ask("source", file=f"{work}/{name}")["error"]
        texts = firefox_profile.sources_of(view.profile(work)).values()
    assert [text for text in texts if text] == ["#!/usr/bin/ruby\n"]


def test_root_passes_on_only_what_everyone_can_reach(work):
    require_root()
    (work / "private" / "open").mkdir(parents=True)
    names = ["public.rb", "mode.rb", "private/open/deep.rb"]
    for name in names:
        (work / name).write_text("text\n")
    (work / "link.rb").symlink_to(work / "private/open/deep.rb")
    (work / "mode.rb").chmod(0o640)
    (work / "private").chmod(0o750)
    path = naming(work, *[work / name for name in [*names, "link.rb"]])
    with viewing(path) as view:
        assert view.ask("source", file=f"{work}/public.rb") == {"source": "text\n"}
        for name in [*names[1:], "link.rb"]:
            assert "not open to everyone" in view.ask("source", file=f"{work}/{name}")["error"]
    assert "add --sources" in cairn("export", path, "-o", work / "out.json").stderr


def test_assembly_comes_only_from_the_code_that_ran(work):
    program = compile_program(work, "two_processes.c")
    with viewing(record(work, [program]).path) as view:
        profile = view.profile(work)
        symbols, strings = profile["shared"]["nativeSymbols"], profile["shared"]["stringArray"]
        row = symbols["name"].index(strings.index("child_work"))
        library, start = profile["libs"][symbols["libIndex"][row]], symbols["address"][row]
        names = {"debugName": library["debugName"], "debugId": library["breakpadId"]}

        offset, text = view.ask("asm", **names, startAddress=hex(start))["instructions"][-1]
        assert 0 < offset < symbols["functionSize"][row] and text
        assert "no such function" in view.ask("asm", **names, startAddress=hex(start + 1))["error"]
        compile_program(work, "two_processes.c", "-O0")
        assert "has changed" in view.ask("asm", **names, startAddress=hex(start))["error"]


def make_browser(work):
    browser = work / "browser"
    browser.write_text(f'#!/bin/sh\necho "$@" > {work}/part && mv {work}/part {work}/opened\n')
    browser.chmod(0o755)
    return browser


def test_the_browser_gets_the_address(two_processes, work):
    env = {"BROWSER": f"{work}/absent:{make_browser(work)} --tab %s"}
    with viewing(two_processes.path, "--no-open", env=env) as view:
        view.stop()
    assert not (work / "opened").exists()
    with viewing(two_processes.path, env=env) as view:
        wait_until((work / "opened").exists)
        assert (work / "opened").read_text() == f"--tab {view.url}\n"


@pytest.mark.parametrize("options, status", [([], 403), (["--no-open"], 200)])
def test_an_address_that_others_may_have_seen_is_not_for_them(own, work, options, status):
    require_root()
    with viewing(own, *options, env={"BROWSER": str(make_browser(work))}) as view:
        wait_until(lambda: options or (work / "opened").exists())
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{view.port}"
        script = f"{connect}; printf 'GET {view.base}/ HTTP/1.0\\r\\n\\r\\n' >&3; head -n1 <&3"
        assert run([*NOBODY, "bash", "-c", script]).stdout.split()[1] == str(status)
        assert view.fetch(f"{view.base}/")[0] == 200


@pytest.mark.parametrize(
    "env, cause",
    [
        ({}, "there is no display"),
        ({"BROWSER": "absent-browser"}, "cannot run absent-browser"),
        ({"BROWSER": "false"}, "its command failed"),
    ],
)
def test_without_a_browser_it_says_so_and_serves_on(two_processes, work, env, cause):
    with viewing(two_processes.path, env=env) as view:
        assert cause in next(line for line in view.process.stderr if "no browser" in line)
        assert view.profile(work)["threads"]


def test_over_ssh_it_says_how_to_forward_the_port(two_processes):
    env = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.7 2222"}
    with viewing(two_processes.path, env=env) as view:
        hint = rf"ssh -N -L {view.port}:127.0.0.1:{view.port} -p 2222 \S+@192.0.2.7"
        assert re.search(hint, view.stop())


def test_a_port_in_use_and_an_empty_profile_are_explained(two_processes, work):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cairn("view", "--port", port, two_processes.path, status=1)
    assert f"port {port} is in use" in result.stderr
    empty = recording_format.Recording().save(work / "empty.cairn")
    assert "has no samples" in cairn("view", empty, status=1).stderr


def test_record_opens_what_it_has_saved_and_keeps_the_status(program, work):
    script = f"{program('two_processes.c')}; exit 3"
    env = {**NO_DESKTOP, "BROWSER": str(make_browser(work))}
    with started([CAIRN, "record", "--open", "sh", "-c", script], env=env, cwd=work) as process:
        wait_until((work / "opened").exists)
        stacks = firefox_profile.stacks_of(
            View(process, (work / "opened").read_text().strip()).profile(work)
        )
        process.send_signal(signal.SIGINT)
        assert process.wait() == 3
    assert any("child_work" in names for names in stacks)
    assert "another format" in cairn("record", "--open", "-oa.folded", "true", status=2).stderr
