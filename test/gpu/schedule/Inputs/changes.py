"""Finds the widths where the schedule changes its kind or cluster size, and checks both sides.

changes.py PROGRAM TARGET ROWS
"""

import functools
import itertools
import re
import subprocess
import sys
from collections.abc import Iterator

program, target, rows = sys.argv[1:]
STEP = 8


@functools.cache
def schedule(width: int) -> str:
    flags = ["--emit=tile", "--target", target, "--shape", f"{rows}x{width}"]
    flags.append("--schedule=form=fused")
    text = subprocess.check_output(["norm-opt", program, *flags], text=True)
    return str(re.findall(r'schedule = "([^"]*)"', text)[0])


def family(width: int) -> list[str]:
    return re.findall(r"(?:kind|cluster)=\w+", schedule(width))


def changes(low: int, high: int) -> Iterator[int]:
    if family(low) == family(high):
        return
    if high - low == STEP:
        yield low
        return
    middle = (low + high) // (2 * STEP) * STEP
    yield from itertools.islice(itertools.chain(changes(low, middle), changes(middle, high)), 1)


# The schedule is the one for all the rows, and runs on two of them.
for low, high in itertools.pairwise(2**power for power in range(6, 21)):
    for last in changes(low, high):
        for width in (last, last + 1, last + STEP):
            flags = ["--shape", f"2x{width}", "--schedule", schedule(width), "--check"]
            subprocess.run(["norm-run", program, f"--device=sim:{target}", *flags], check=True)
        print(f"after {last}: {family(last)} to {family(last + STEP)}", flush=True)
