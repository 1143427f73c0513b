"""Named threads whose attributes are stored in different ways. Prints each one's id and name.

They wait until standard input ends. Brief ones come first, and leave their memory to the next.
"""

import json
import sys
import threading

names = {}
done = threading.Event()


class Plain(threading.Thread):
    def prepare(self):
        pass

    def run(self):
        self.prepare()
        names[threading.get_native_id()] = self.name
        ready.wait()
        done.wait()


class WithDict(Plain):
    def prepare(self):
        vars(self)[1] = "a key that is no string"


class Crowded(Plain):
    def prepare(self):
        for number in range(300):
            setattr(self, f"extra_{number}", number)


class Slotted(Plain):
    __slots__ = ("own",)


for number in range(50):
    brief = threading.Thread(target=sum, args=[range(100_000)], name=f"brief {number}")
    brief.start()
    names[brief.native_id] = brief.name
    brief.join()

threads = [Plain(name="plain"), WithDict(name="größe"), Crowded(name="待つ"), Slotted(name="slots")]
ready = threading.Barrier(len(threads) + 1)
for thread in threads:
    thread.start()
ready.wait()
print(json.dumps(names), flush=True)
sys.stdin.read()
done.set()
