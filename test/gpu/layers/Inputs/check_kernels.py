"""Compiles each layer of a folder for a target: check_kernels.py FOLDER TARGET [LEFT_OUT...]

No kernel may spill, and each must move full-size tensors in aligned accesses of 16 bytes, or of 8
for one-byte elements. Where a tensor's runs are not a multiple of 16 bytes, it may use narrower
ones as well. The accesses are read from the llvm module, and the spills from the machine code.
"""

import math
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

FULL_SIZE_SHARE = 16
# A device at hand says how many processors it has, and may then get larger clusters.
WHOLE_CHIPS = {"sm_90": 132}


def find(pattern: str, text: str) -> re.Match[str]:
    found = re.search(pattern, text, re.M)
    assert found, f"{pattern} is not in {text[:300]}"
    return found


def bytes_of(type: str) -> int:
    return math.prod(map(int, find(r"^(?:vector<(\d+)x)?b?[if](\d+)", type).groups("1"))) // 8


def full_size_tensors(module: str) -> dict[str, tuple[int, bool]]:
    """For each, the width that is wanted, and whether its runs have unaligned ends."""
    found = re.findall(r"(\w+): (\w+)\[(.*?)\]", find(r'norm\.entry @\w+ "(.*?)"', module)[1])
    tensors = [(name, bytes_of(type), [*map(int, sizes.split(","))]) for name, type, sizes in found]
    most = max(math.prod(sizes) for _, _, sizes in tensors)
    return {
        name: (8 if element == 1 else 16, sizes[-1] * element % 16 != 0)
        for name, element, sizes in tensors
        if math.prod(sizes) * FULL_SIZE_SHARE >= most
    }


def width_of(line: str) -> int:
    if copy := re.search(r"cp\.async\S* %\w+, %\w+, (\d+)", line):
        return int(copy[1])
    access = find(r"llvm\.(?:load|store) .*alignment = (\d+).*} : (?:!\S+ -> )?(\S+)", line)
    return min(int(access[1]), bytes_of(access[2]))


def access_widths(body: str, pointers: dict[str, str]) -> dict[str, set[int]]:
    """`pointers` maps the kernel's parameters to the tensors that they point into."""
    widths = defaultdict(set)
    for line in body.splitlines():
        tensors = [pointers[value] for value in re.findall(r"%\w+", line) if value in pointers]
        if tensors and re.search(r"llvm\.(getelementptr|select|addrspacecast)", line):
            pointers[line.split()[0]] = tensors[0]
        elif tensors and "llvm.ptrtoint" not in line:
            widths[tensors[0]].add(width_of(line))
    return widths


def narrow_accesses(module: str) -> Iterator[str]:
    tensors, moved = full_size_tensors(module), set()
    for kernel, arguments in re.findall(r"norm\.launch @(\w+) .*arguments \[(.*)\]", module):
        names = enumerate(re.findall(r'"(\w*).*?"', arguments))
        pointers = {f"%arg{index}": name for index, name in names if name in tensors}
        body = find(rf"llvm\.func @{kernel}\(.*\n((?s:.*?))^  }}", module)[1]
        for name, widths in access_widths(body, pointers).items():
            moved.add(name)
            wanted, has_ends = tensors[name]
            if (max(widths) if has_ends else min(widths)) < wanted:
                yield f"{kernel} moves {name} in accesses of {sorted(widths)} bytes"
    assert moved == tensors.keys(), f"no access of {tensors.keys() - moved} was found"


def spills(explanation: str) -> list[str]:
    kernels = re.findall(r"^kernel (\w+): .* (\d+) bytes spilled", explanation, re.M)
    assert 0 < len(kernels) == explanation.count("\nkernel "), explanation
    return [f"{kernel} spills {size} bytes" for kernel, size in kernels if int(size)]


def passes(path: Path, target: str) -> bool:
    flags = [f"--shape={path.stem.rpartition('-')[2]}", f"--target={target}", "--emit=llvm"]
    source = path.read_text()
    if target in WHOLE_CHIPS:
        source = f"module attributes {{norm.processors = {WHOLE_CHIPS[target]}}} {{{source}}}"
    command = ["norm-opt", *flags, "--explain"]
    run = subprocess.run(command, input=source, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    if faults := [*spills(run.stderr), *narrow_accesses(run.stdout)]:
        print(f"{path.stem}: {', '.join(faults)}\n  {find('^schedule: .*', run.stderr)[0]}")
    return not faults


folder, target, *left_out = sys.argv[1:]
paths = [path for path in sorted(Path(folder).glob("*.mlir")) if ".exact" not in path.suffixes]
assert set(left_out) <= {path.stem for path in paths}, "a layer that is left out does not exist"
outcomes = [passes(path, target) for path in paths if path.stem not in left_out]
print(f"{target}: {sum(outcomes)} of {len(outcomes)} passed, {len(left_out)} left out")
sys.exit(not outcomes or not all(outcomes))
