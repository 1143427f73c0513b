"""Writes .cairn files from docs/file-format.md alone, for data that no program gives on demand."""

import struct
import zlib
from collections import defaultdict

HEADER = b"\x89CAIRN\r\n" + struct.pack("<I", 1)
CHUNK_MAGIC = b"\x89CNK"

END, META, STRING, MODULE, FUNCTION, LOCATION, RESOLUTION, PATH = range(1, 9)
PROCESS, THREAD, SAMPLE, LOSS, NOTE = range(9, 14)
MARKER_TYPE, MARKER = 19, 20
INSTANT, INTERVAL = range(2)
CTX, CFI, FP, SCAN = range(1, 5)
COMPLETE, DEPTH_LIMIT, NO_CALLER, UNREADABLE = 1, 3, 8, 9
MS = 1_000_000


def leb128(value, signed=False):
    out = bytearray()
    while not (-0x40 <= value < 0x40 if signed else value < 0x80):
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value & 0x7F])


def sized(data):
    return leb128(len(data)) + data


def record(kind, *fields):
    """A field is a number, or the bytes that encode it."""
    data = b"".join(field if isinstance(field, bytes) else leb128(field) for field in fields)
    return leb128(kind) + sized(data)


def chunk(payload, codec=0, records_size=None, sequence=0):
    sizes = (records_size or len(payload), len(payload))
    fields = CHUNK_MAGIC + struct.pack("<6I", 7, sequence, codec, *sizes, zlib.crc32(payload))
    return fields + struct.pack("<I", zlib.crc32(fields)) + payload


class Recording:
    """One thread in one module. Each function has one location with the same id."""

    def __init__(self, is_wall=False, period_ns=MS, start_unix_ns=0):
        self.chunks = []
        self.records = bytearray()
        self.bases = defaultdict(int)
        self.string_count = 1
        self.node_count = 0
        self.functions = {}
        self.time = 0

        name = self.string("made-up")
        self.add(META, name, name, 0, 0, 0, int(is_wall), period_ns, start_unix_ns, 0)
        self.add(MODULE, 0, 0, name, sized(b""), 0, 0, 0)
        self.add(PROCESS, 0, 10, name, 0, 0)
        self.add(THREAD, 0, 0, 10, name, 0, 0)

    def add(self, kind, *fields):
        self.records += record(kind, *fields)

    def delta(self, field, value):
        difference, self.bases[field] = value - self.bases[field], value
        return leb128(difference, signed=True)

    def string(self, text):
        self.add(
            STRING,
            self.delta("string", self.string_count),
            sized(text.encode(errors="surrogateescape")),
        )
        self.string_count += 1
        return self.string_count - 1

    def location(self, name):
        if name not in self.functions:
            row = self.functions[name] = len(self.functions)
            text, address, delta = self.string(name), 0x1000 + 16 * row, self.delta
            self.add(FUNCTION, delta("function", row), delta("name", text), 1, 0, 0, 0)
            self.add(LOCATION, delta("location", row), 1, delta("address", address))
            call = (delta("call", row), 0, delta("line", 0))
            self.add(RESOLUTION, delta("resolved", row), delta("symbol", address), 16, 1, *call)
        return self.functions[name]

    def sample(self, names, weight=1, end=COMPLETE, caller_trust=CFI, tag="", is_waiting=False):
        trusts = [caller_trust] * (len(names) - 1) + [CTX]
        frames = [self.location(name) * 8 + trust for name, trust in zip(names, trusts)]
        self.add(PATH, self.delta("path", self.node_count), 0, end, len(frames), *frames)
        self.node_count += len(frames)
        self.time += weight * MS
        extras = [self.string(tag) if tag else 0, int(is_waiting)] if tag or is_waiting else []
        self.add(SAMPLE, self.delta("time", self.time), 0, self.node_count - 1, weight, *extras)

    def repeat(self, node):
        """One more sample of a stack that is there already."""
        self.time += MS
        self.add(SAMPLE, self.delta("time", self.time), 0, node, 1)

    def end_chunk(self):
        self.chunks.append(chunk(bytes(self.records), sequence=len(self.chunks)))
        self.records.clear()
        self.bases.clear()

    def save(self, path):
        self.add(END)
        self.end_chunk()
        path.write_bytes(HEADER + b"".join(self.chunks))
        return path


def mixed_quality(path):
    """100 samples with every kind of fault, 5 lost ones, and a note."""
    recording = Recording()
    recording.add(LOSS, 0, 5)
    recording.add(NOTE, recording.string("Process 11 could not be followed."))
    recording.sample(["main", "sort"], 60)
    recording.sample(["main", "by_hand"], 20, caller_trust=FP)
    recording.sample(["main", "by_hand"], 10, caller_trust=SCAN)
    recording.sample(["descend", "sort"], 7, end=DEPTH_LIMIT)
    recording.sample(["stuck", "sort"], 3, end=NO_CALLER)
    return recording.save(path)


def steady(path, samples_per_round, rounds=400):
    """main() calls each function in turn, and stays in it for its number of samples."""
    recording = Recording()
    nodes = {}
    for name in samples_per_round:
        recording.sample(["main", name])
        nodes[name] = recording.node_count - 1
    turns = [nodes[name] for name, count in samples_per_round.items() for _ in range(count)]
    firsts = {turns.index(node) for node in nodes.values()}
    rest = [node for at, node in enumerate(turns) if at not in firsts]
    for node in rest + turns * (rounds - 1):
        recording.repeat(node)
    return recording.save(path)
