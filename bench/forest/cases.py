"""Prints the cases that norm-collect times: `cases.py train` or `cases.py test`.

No test shape is a training shape, and half of the test cases are of programs that are never
trained on.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

# Each program's bytes of input for an element, and how often it is drawn.
TRAINED = {
    "rms_norm": (2, 5),
    "layer_norm": (2, 5),
    "softmax": (2, 5),
    "add_rms_norm": (4, 3),
    "add_rms_norm_fp8": (4, 3),
    "rms_norm_backward": (4, 7),
    "layer_norm_backward": (4, 7),
    "sum": (4, 1),
    "add4_sum": (16, 1),
    "tanh_sum": (4, 1),
    "exp_sum": (4, 1),
    "gelu_bias": (2, 1),
    "bcast_add": (2, 1),
    "silu_mul": (4, 1),
    "mul": (4, 1),
}
UNSEEN = {
    "add_layer_norm": (4, 2),
    "gemma_rms_norm": (2, 1),
    "gated_rms_norm": (4, 1),
    "softmax_backward": (4, 1),
    "logsumexp": (2, 1),
    "add_rms_norm_backward": (6, 2),
}

TRAINING_WIDTHS = [64, 128, 256, 512, 768, 1024, 2048, 2560, 3072, 4096, 4099, 5120, 7168, 8192]
TRAINING_WIDTHS += [10003, 12288, 16384, 24576, 32768, 50257, 65536, 100000, 131072, 201088, 262144]
TEST_WIDTHS = [96, 384, 1152, 1536, 2880, 3840, 5376, 6144, 6151, 14336, 18432, 30522, 49152]
TEST_WIDTHS += [151936]

TRAINING_CASES = 502
TEST_CASES = 48
DRAWN_CANDIDATES = 30
MOST_INPUT_BYTES = 160 << 20


def draw_shape(
    rng: random.Random, program: str, element_bytes: int, widths: list[int]
) -> tuple[int, int]:
    width = rng.choice(widths)
    while "backward" in program and width > 65536:
        width = rng.choice(widths)
    if "sum" in program and rng.random() < 0.4:
        width *= max((1 << rng.randint(18, 22)) // width, 1)
    most = max(MOST_INPUT_BYTES // (width * element_bytes), 1)
    # Half of the cases are bound by bandwidth. The rest spread evenly down to a single row.
    share = rng.uniform(0.5, 1) if rng.random() < 0.45 else most ** -rng.random()
    return max(round(most * share), 1), width


def draw_cases(
    seed: int, programs: dict[str, tuple[int, int]], widths: list[int], count: int
) -> Iterator[str]:
    rng = random.Random(seed)
    deck = [name for name, (_, weight) in programs.items() for _ in range(weight)]
    rng.shuffle(deck)
    for index in range(count):
        program = deck[index % len(deck)]
        rows, width = draw_shape(rng, program, programs[program][0], widths)
        yield f"examples/{program}.mlir {rows}x{width}"


def suite_cases() -> Iterator[str]:
    text = (Path(__file__).parent.parent / "cases.txt").read_text()
    for line in text.split("[suite]")[1].split("[")[0].splitlines():
        if line and not line.startswith("#"):
            program, shape = line.split()[:2]
            yield f"examples/{program}.mlir {shape}"


def main() -> None:
    if sys.argv[1:] == ["train"]:
        for case in suite_cases():
            print(case, "all")
        for case in dict.fromkeys(draw_cases(1, TRAINED, TRAINING_WIDTHS, TRAINING_CASES)):
            print(case, DRAWN_CANDIDATES)
    elif sys.argv[1:] == ["test"]:
        known = draw_cases(2, TRAINED, TEST_WIDTHS, TEST_CASES // 2)
        unseen = draw_cases(3, UNSEEN, TEST_WIDTHS, TEST_CASES // 2)
        for pair in zip(known, unseen, strict=True):
            for case in pair:
                print(case, "all")
    else:
        sys.exit("usage: cases.py train|test")


if __name__ == "__main__":
    main()
