"""A profile store on loopback, which can be told to misbehave."""

import contextlib
import gzip
import json
import ssl
import threading
import time
from collections import Counter
from dataclasses import dataclass
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import TOOLS, Stacks, run


@dataclass
class Request:
    path: str
    headers: HTTPMessage
    body: bytes  # unpacked
    time: float


def status(code, body=b"", **headers):
    """A way to answer. Each takes the handler and the request, and says if it was accepted."""

    def answer(handler, _):
        handler.send_response(code)
        for name, value in {"Content-Length": len(body), **headers}.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(body)
        return code == 200 and not body

    return answer


def closes(handler, _):
    handler.close_connection = True


def babbles(handler, _):
    handler.wfile.write(b"\x00\xffSSH-2.0 nonsense\r\n" * 10)
    handler.close_connection = True


def stalls(handler, _):
    handler.rfile.read()  # until the client gives up
    handler.close_connection = True


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        request = Request(self.path, self.headers, body, time.monotonic())
        self.server.tried.append(request)
        answer = self.server.script.pop(0) if self.server.script else self.server.answer
        if answer(self, request):
            self.server.accepted.append(request)

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Gives the answers of `script` in turn, and then `answer`. It refuses until `listen()`."""

    def __init__(self, script, answer, certificate):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.script, self.answer, self.certificate = list(script), answer, certificate
        self.tried, self.accepted = [], []
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.thread = threading.Thread(target=self.serve_forever, args=[0.05])

    def listen(self):
        self.server_activate()
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            context.load_verify_locations(self.certificate)  # A client has to show it too.
            context.verify_mode = ssl.CERT_REQUIRED
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.thread.start()

    def samples(self):
        """Of all accepted OTLP requests: dicts of their labels, counts and frames."""
        python = TOOLS / "otlp/bin/python3"
        if not python.exists():
            pytest.skip("opentelemetry-proto is missing: run scripts/install-test-tools")
        command = [python, Path(__file__).with_name("decode_otlp.py")]
        answers = [run(command, input=each.body, text=False).stdout for each in self.accepted]
        return [sample for answer in answers for sample in json.loads(answer)]


@contextlib.contextmanager
def receiver(*script, answer=status(200), certificate=None, is_listening=True):
    with Receiver(script, answer, certificate) as server:
        if is_listening:
            server.listen()
        try:
            yield server
        finally:
            if server.thread.is_alive():
                server.shutdown()


def stacks_of(samples):
    """As the collapsed export has them."""

    def name_of(frame):
        return frame["name"] + "_[k]" * (frame.get("profile.frame.type") == "kernel")

    counts = Counter()
    for sample in samples:
        counts[tuple(map(name_of, sample["frames"]))] += sample["count"]
    return Stacks(counts)
