#!/usr/bin/env python3
"""Writes the generated programs that a model is trained on, and prints their cases.

None is a case of layers.py or, with its default seed, of cliffs.py.
"""

import random
from pathlib import Path

from programs import builder, drawn, resized

# The stored timings name the programs by their paths.
FOLDER = Path("build/programs")
CANDIDATES = 32
SEED, SHAPES_OF_A_LAYER, RANDOM_PROGRAMS = 101, 3, 230
LEAST_BYTES, MOST_BYTES = 20e6, 120e6


def main() -> None:
    layers = resized.draw_cases(SEED, SHAPES_OF_A_LAYER)
    texts = {case.name: builder.write(case.layer, case.inputs) for case in layers}
    for index in range(RANDOM_PROGRAMS):
        program = drawn.draw(SEED, index, LEAST_BYTES, MOST_BYTES)
        shape = "x".join(map(str, program.inputs()[0].shape))
        texts[f"{SEED}_{index}-{shape}"] = program.write()
    FOLDER.mkdir(parents=True, exist_ok=True)
    # A collection that is cut short should still have some of each kind.
    for name in random.Random(SEED).sample(list(texts), len(texts)):
        path = FOLDER / f"{name}.mlir"
        path.write_text(texts[name])
        print(path, name.rpartition("-")[2], CANDIDATES)


if __name__ == "__main__":
    main()
