"""The tile examples in Triton. Triton reads the annotations, so they are not Python's types."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def count_values(x, counts, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    own = tl.zeros((256,), tl.int32)
    for start in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        offsets = start + tl.arange(0, BLOCK)
        values = tl.load(x + offsets, offsets < n, -1)
        own += tl.histogram(values, 256, (values >= 0) & (values < 256))
    tl.atomic_add(counts + tl.arange(0, 256), own, own != 0, sem="relaxed")


def histogram(block: int, warps: int, x: Tensor) -> tuple[Tensor]:
    counts = torch.zeros(256, dtype=torch.int32, device=x.device)
    grid = (min(triton.cdiv(len(x), block), 1024),)
    count_values[grid](x, counts, len(x), block, num_warps=warps)
    return (counts,)


@triton.jit
def count_choices(experts, counts, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    own = tl.histogram(tl.load(experts + offsets, offsets < n, 0), 256, offsets < n)
    tl.store(counts + tl.arange(0, 256) * tl.num_programs(0) + tl.program_id(0), own)


@triton.jit
def scan_counts(counts, totals, blocks):  # type: ignore[no-untyped-def]
    row = counts + tl.program_id(0) * blocks
    carry = tl.zeros((), tl.int32)
    for start in range(0, blocks, 512):
        offsets = start + tl.arange(0, 512)
        own = tl.load(row + offsets, offsets < blocks, 0)
        tl.store(row + offsets, carry + tl.cumsum(own, 0) - own, offsets < blocks)
        carry += tl.sum(own, 0)
    tl.store(totals + tl.program_id(0), carry)


@triton.jit
def extend_run(key_a, length_a, key_b, length_b):  # type: ignore[no-untyped-def]
    return key_b, tl.where(key_a == key_b, length_a + length_b, length_b)


@triton.jit
def place_choices(experts, order, starts, counts, totals, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    block, steps, each = tl.program_id(0), tl.arange(0, BLOCK), tl.arange(0, 256)
    sizes = tl.load(totals + each)
    firsts = tl.cumsum(sizes, 0) - sizes
    tl.store(starts + each, firsts, block == 0)
    bases = firsts + tl.load(counts + each * tl.num_programs(0) + block)
    chosen = tl.load(experts + block * BLOCK + steps, block * BLOCK + steps < n, 256)
    keys = tl.sort(chosen * BLOCK + steps)
    expert = keys // BLOCK
    _, run = tl.associative_scan((expert, tl.full((BLOCK,), 1, tl.int32)), 0, extend_run)
    places = tl.gather(bases, tl.minimum(expert, 255), 0) + run - 1
    tl.store(order + places, block * BLOCK + keys % BLOCK, expert < 256)


def moe_sort(block: int, warps: int, experts: Tensor) -> tuple[Tensor, Tensor]:
    n, blocks = len(experts), triton.cdiv(len(experts), block)
    order, starts, totals = torch.empty_like(experts), *(experts.new_empty(256) for _ in "st")
    counts = experts.new_empty(256 * blocks)
    count_choices[(blocks,)](experts, counts, n, block, num_warps=warps)
    scan_counts[(256,)](counts, totals, blocks)
    place_choices[(blocks,)](experts, order, starts, counts, totals, n, block, num_warps=warps)
    return order, starts


@triton.jit
def scan_tile(x, y, words, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    tile = tl.atomic_add(words, 1, sem="relaxed").to(tl.int32)
    states, lanes = words + 1, tl.arange(0, 32)
    offsets = tile.to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets, offsets < n, 0)
    total = tl.sum(values, 0)
    tl.atomic_xchg(states + tile, (total.to(tl.int64) & 0xFFFFFFFF) | (1 << 32), sem="relaxed")
    within = tl.cumsum(values, 0)
    before, end = tl.zeros((), tl.int32), tile
    while end > 0:
        at = end - 1 - lanes
        state = tl.load(states + at, at >= 0, 2 << 32, volatile=True)
        flags = (state >> 32).to(tl.int32)
        stop = tl.min(tl.where(flags == 2, lanes, 32), 0)
        ready = tl.min(tl.where(lanes <= stop, flags, 1), 0) > 0
        terms = tl.sum(tl.where(lanes <= stop, state.to(tl.int32), 0), 0)
        before += tl.where(ready, terms, 0)
        end = tl.where(ready, tl.where(stop < 32, 0, end - 32), end)
    prefix = (before + total).to(tl.int64) & 0xFFFFFFFF
    tl.atomic_xchg(states + tile, prefix | (2 << 32), sem="relaxed")
    tl.store(y + offsets, before + within, offsets < n)


def prefix_sum(block: int, warps: int, x: Tensor) -> tuple[Tensor]:
    tiles, y = triton.cdiv(len(x), block), torch.empty_like(x)
    words = torch.zeros(1 + tiles, dtype=torch.int64, device=x.device)
    scan_tile[(tiles,)](x, y, words, len(x), block, num_warps=warps)
    return (y,)
