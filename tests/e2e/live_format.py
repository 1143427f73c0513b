"""Writes what libcairn does, from docs/file-format.md alone: its files and its backtraces."""

import struct
import zlib
from collections import namedtuple
from pathlib import Path

from recording_format import (
    CFI,
    COMPLETE,
    END,
    HEADER,
    META,
    MS,
    STRING,
    chunk,
    leb128,
    record,
    sized,
)

LIVE_PROCESS, LIVE_THREAD, LIVE_SAMPLE, LIVE_MARKER, LIVE_COUNTER = range(14, 19)
INSTANT, INTERVAL, START, FINISH = range(4)
INTEGER, BYTES, NANOSECONDS, DECIMAL, PERCENTAGE, TEXT = range(6)
SCRIPT, RELEVANT = 1, 2
PID = 10
START_NS = 5000 * MS
RECORDS_PER_CHUNK = 1000

Module = namedtuple("Module", "path build_id base", defaults=[0])
Native = namedtuple("Native", "module address trust is_return", defaults=[CFI, False])
Label = namedtuple("Label", "name flags category file line", defaults=[0, "", "", 0])


def text(value):
    return sized(str(value).encode(errors="surrogateescape") + b"\0")


def body(frames, end=COMPLETE):
    """A stack of Native and Label frames, given root first."""
    out, modules = bytes([end]), [None]
    for frame in reversed(frames):
        if isinstance(frame, Label):
            names = map(text, (frame.name, frame.category, frame.file))
            out += record(3, frame.flags, frame.line, *names)
            continue
        if frame.module not in modules:
            modules.append(frame.module)
            path, build_id, base = frame.module
            out += record(1, base, 0, 0, text(path), sized(build_id))
        how = frame.trust * 2 + frame.is_return
        out += record(2, modules.index(frame.module), frame.address, how)
    return out


def backtrace(frames, end=COMPLETE, version=1):
    data = b"\x89CBT" + bytes([version]) + body(frames, end)
    return data + struct.pack("<I", zlib.crc32(data))


def field(key, kind, value):
    if kind == TEXT:
        data = text(value)
    elif kind in (DECIMAL, PERCENTAGE):
        data = struct.pack("<d", value)
    else:
        data = leb128(value, signed=True)
    return leb128(kind) + text(key) + text(key.title()) + data


class LiveFile:
    """Times are milliseconds since the start. The records are saved in reverse order."""

    def __init__(self, boot_id=None, start_unix_ns=0):
        boot_id = boot_id or Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        strings = ["signal", "made-up", boot_id]
        self.head = [record(STRING, 1, sized(string.encode())) for string in strings]
        self.head.append(record(META, 1, 2, 0, 0, 3, 0, MS, start_unix_ns, 0))
        self.head.append(record(LIVE_PROCESS, START_NS, PID, text("made-up")))
        self.records = []

    def add(self, kind, time, tid, *fields):
        self.records.append(record(kind, START_NS + round(time * MS), tid, *fields))

    def thread(self, time, tid, name, has_ended=False):
        self.add(LIVE_THREAD, time, tid, int(has_ended), text(name))

    def sample(self, time, frames, weight=1, tid=PID, tag="", end=COMPLETE):
        self.add(LIVE_SAMPLE, time, tid, weight, text(tag), sized(body(frames, end)))

    def marker(self, time, name, phase=INSTANT, duration=0, tid=PID, **payload):
        """The payload may have a category, a text, a schema, fields, and a stack with its tid."""
        texts = [text(payload.get(key, "")) for key in ("category", "text", "schema")]
        fields = [field(*parts) for parts in payload.get("fields", [])]
        stack = body(payload["stack"]) if "stack" in payload else b""
        cause = (payload.get("stack_tid", tid), START_NS + round(time * MS), sized(stack))
        parts = (phase, round(duration * MS), text(name), *texts, len(fields), *fields, *cause)
        self.add(LIVE_MARKER, time, tid, *parts)

    def counter(self, time, name, value, unit="", tid=PID):
        self.add(LIVE_COUNTER, time, tid, text(name), text(""), text(unit), leb128(value, True))

    def save(self, path):
        records = [*self.head, *reversed(self.records), record(END)]
        with path.open("wb") as file:
            file.write(HEADER)
            for sequence, first in enumerate(range(0, len(records), RECORDS_PER_CHUNK)):
                payload = b"".join(records[first:][:RECORDS_PER_CHUNK])
                file.write(chunk(payload, sequence=sequence))
        return path
