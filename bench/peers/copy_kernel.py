"""The floor: a plain copy. Triton reads the annotations, so they are not Python's types."""

import triton
import triton.language as tl


@triton.jit
def copy(source, destination, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    offsets = BLOCK * tl.program_id(0).to(tl.int64) + tl.arange(0, BLOCK)
    inside = offsets < count
    tl.store(destination + offsets, tl.load(source + offsets, inside), inside)
