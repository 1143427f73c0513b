"""What the functions of a shared library can call, read from its machine code."""

import re
from bisect import bisect
from collections import defaultdict

from support import run

FUNCTION = re.compile(r"([0-9a-f]+) <(.+)>:")
BRANCH = re.compile(r"\t(?:\w+ )?(?:call|j\w+) +(\*?)(\w*)")
OPERAND = re.compile(r"# ([0-9a-f]+) <")


class CallGraph:
    """A node is the address of a function, or the name of an imported one.

    An indirect call may reach any function whose address is taken, in code or in data.
    """

    def __init__(self, path):
        self.names = {}
        self.callees = defaultdict(set)
        self.indirect_callers = set()
        self.address_taken = set()
        imports = self._read_relocations(path)
        self._read_code(path, imports)
        self.address_taken = {node for node in self.address_taken if self._is_function(node)}

    def _is_function(self, node):
        return isinstance(node, str) or node in self.names

    def _read_relocations(self, path):
        symbols = run(["readelf", "-W", "--dyn-syms", path]).stdout
        functions = set(re.findall(r"FUNC .* UND (\w+)", symbols))
        imports = {}
        for words in map(str.split, run(["readelf", "-Wr", path]).stdout.splitlines()):
            if len(words) == 4 and words[2].endswith("_RELATIVE"):
                self.address_taken.add(int(words[3], 16))
            elif len(words) == 7 and (name := words[4].partition("@")[0]) in functions:
                imports[int(words[0], 16)] = name
                if words[2].endswith("_64"):
                    self.address_taken.add(name)
        return imports

    def _read_code(self, path, imports):
        listing = run(["objdump", "-d", "--no-show-raw-insn", path]).stdout.splitlines()
        self.names = {int(m[1], 16): m[2] for m in map(FUNCTION.fullmatch, listing) if m}
        starts = sorted(self.names)
        for line in listing:
            if match := FUNCTION.fullmatch(line):
                function = int(match[1], 16)
                continue
            branch, operand = BRANCH.search(line), OPERAND.search(line)
            address = operand and int(operand[1], 16)
            if branch and not branch[1]:
                self.callees[function].add(starts[bisect(starts, int(branch[2], 16)) - 1])
            elif address in imports:  # Called at once, or through a register.
                self.callees[function].add(imports[address])
            elif branch:
                self.indirect_callers.add(function)
            elif operand:
                self.address_taken.add(address)

    def name(self, node):
        """Without the suffix of a compiler's clone."""
        return self.names.get(node, node).partition(".")[0]

    def imports_reached(self, roots, never_entered):
        """Maps each imported function that `roots` can reach to one chain of calls."""
        chains = {node: (root,) for node in self.names if (root := self.name(node)) in roots}
        assert {chain[0] for chain in chains.values()} == set(roots)
        pending = list(chains)
        for node in pending:
            indirect = self.address_taken if node in self.indirect_callers else set()
            for callee in self.callees[node] | indirect:
                if callee not in chains and self.name(callee) not in never_entered:
                    chains[callee] = (*chains[node], self.name(callee))
                    pending.append(callee)
        return {node: chain for node, chain in chains.items() if isinstance(node, str)}
