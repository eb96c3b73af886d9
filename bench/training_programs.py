#!/usr/bin/env python3
"""Writes the generated programs that a model is trained or tested on, and prints their cases.

None is a case of layers.py or, with its default seed, of cliffs.py.
"""

import argparse
import random
from pathlib import Path

from programs import builder, drawn, resized

# The stored timings name the programs by their paths.
FOLDER = Path("build/programs")
CANDIDATES = 26
# A seed, the shapes of each layer, and the random programs.
DRAWS = {"train": (101, 3, 230), "test": (102, 0, 24)}
LEAST_BYTES, MOST_BYTES = 20e6, 120e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=DRAWS)
    seed, shapes, count = DRAWS[parser.parse_args().set]
    texts = {c.name: builder.write(c.layer, c.inputs) for c in resized.draw_cases(seed, shapes)}
    for index in range(count):
        program = drawn.draw(seed, index, LEAST_BYTES, MOST_BYTES)
        shape = "x".join(map(str, program.inputs()[0].shape))
        texts[f"{seed}_{index}-{shape}"] = program.write()
    FOLDER.mkdir(parents=True, exist_ok=True)
    # A collection that is cut short should still have some of each kind.
    for name in random.Random(seed).sample(list(texts), len(texts)):
        path = FOLDER / f"{name}.mlir"
        path.write_text(texts[name])
        print(path, name.rpartition("-")[2], CANDIDATES)


if __name__ == "__main__":
    main()
