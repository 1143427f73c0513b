"""Writes perf.data streams, for what perf does not give on demand. They are in its pipe mode."""

import struct

HARDWARE, SOFTWARE = 0, 1
CYCLES, CPU_CLOCK, PAGE_FAULTS = 0, 0, 2
IP, TID, TIME, CALLCHAIN, PERIOD, BRANCH_STACK, IDENTIFIER = 1, 2, 4, 32, 256, 2048, 65536
FIELDS = IDENTIFIER | IP | TID | TIME | PERIOD | CALLCHAIN
IS_FREQUENCY, SAMPLE_ID_ALL = 1 << 10, 1 << 18
IN_USER, IS_EXEC, USER_FRAMES = 2, 1 << 13, 2**64 - 512
LOST, COMM, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 2, 3, 7, 9, 10, 13
ATTR, AUXTRACE_INFO, FEATURE = 64, 70, 80
MS = 1_000_000


def text(value):
    data = str(value).encode() + b"\0"
    return data + bytes(-len(data) % 8)


class PerfData:
    def __init__(self):
        self.data = b"PERFILE2" + struct.pack("<Q", 16)

    def add(self, kind, body=b"", misc=IN_USER):
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body
        return self

    def event(self, kind=SOFTWARE, config=CPU_CLOCK, id=1, fields=FIELDS, rate=1000, branches=0):
        attr = struct.pack("<II5Q", kind, 80, config, rate, fields, 0, IS_FREQUENCY | SAMPLE_ID_ALL)
        return self.add(ATTR, attr + bytes(24) + struct.pack("<QQ", branches, id))

    def side_band(self, kind, time, pid, body, misc=IN_USER):
        return self.add(kind, body + struct.pack("<IIQQ", pid, pid, time, 1), misc)

    def exec(self, time, pid, name):
        return self.side_band(COMM, time, pid, struct.pack("<II", pid, pid) + text(name), IS_EXEC)

    def fork(self, time, pid, parent):
        return self.side_band(FORK, time, pid, struct.pack("<4IQ", pid, parent, pid, parent, time))

    def map(self, time, pid, start, path, inode=0):
        fields = struct.pack("<II6QII", pid, pid, start, 0x1000, 0, 0, inode, 0, 5, 2)
        return self.side_band(MMAP2, time, pid, fields + text(path))

    def sample(self, time, pid, *addresses, period=MS, id=1):
        fields = struct.pack("<QQIIQQ", id, addresses[0], pid, pid, time, period)
        chain = [len(addresses) + 1, USER_FRAMES, *addresses]
        return self.add(SAMPLE, fields + struct.pack(f"<{len(chain)}Q", *chain))

    def feature(self, number, value):
        return self.add(FEATURE, struct.pack("<QI", number, len(text(value))) + text(value))
