"""Runs the commands in Markdown files, in order, in the current folder: run_manual.py FILE...

It takes every command of an `sh` block, those of plain blocks that start a program of ours, and
each `mlir` block that is a whole program. What needs a GPU runs on a stand-in, and smaller.
"""

import importlib.util
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

OURS = re.compile(r"(\w+=\S+ )*(build/bin/)?(norm-|mlir-opt|python3 bench/|cat .*\| norm-)")
WHOLE_PROGRAM = re.compile(r"^(func\.func|llvm\.func|norm\.kernel) .*^}\n\Z", re.M | re.S)

TESTED_ELSEWHERE = {
    r"make (run|test)\b|norm-lit": ".ci/run",
    r"make install|cmake -S examples/|pkg-config": "embedding/install.test",
    r"make wheel": "scripts/test-python.sh",
    r"training_programs": "tuning/model.test",
    r"^bench/\w+\.py": "python/tests/test_bench.py",
    r"^bench/run\.sh": "tools/bench.test",
    r"--evaluate|summarize\.py": "tuning/evaluate.test",
    r"make_seeds|/fuzz_": "fuzz/parsers.test",
    r" \.\.\. --gpu-to-llvm": "outline/Inputs/run_on_host.sh",
}

THREE_SMALL_CASES = '/ [0-9]+x[0-9]+ / && ++n <= 3 {print $1, "4x" 64 * n, $3}'
NEEDS_A_DRIVER = re.compile(r"--bench|norm-collect|norm-endurance|cases\.py")
ON_THE_STAND_IN = [
    (r"^", "export NORM_CUDA_LIBRARY=build/lib/libnorm_stand_in.so; "),
    (r" --check\b", ""),  # Its kernels do nothing.
    (r"--shape \d+x", "--shape 2x"),
    # Training needs a few programs, and a few widths.
    (r"(cases\.py \w+)", rf"\1 | sort -uk1,1 | awk '{THREE_SMALL_CASES}'"),
]
ALWAYS = [
    (r"--device[ =](cuda|hip)", "--device sim"),
    (r"(--cases |norm-mutate \d+ |norm-endurance \S+ \d+ )\d+", r"\g<1>2"),
    (r"mlir-opt-22", "mlir-opt"),
]


def commands(path: Path) -> Iterator[str]:
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", path.read_text(), re.M | re.S)
    for language, block in blocks if path.name != "ops.md" else []:
        if language == "mlir" and WHOLE_PROGRAM.search(block):
            yield f"norm-opt --emit=ptx <<'END'\n{block}END"
        lines = block.replace("\\\n", " ").replace("|\n", "| ").splitlines()
        for line in (line.removeprefix("$ ") for line in lines):
            if language == "sh" or (not language and OURS.match(line)):
                yield line


def excuse(command: str) -> str | None:
    if "train.py" in command and not importlib.util.find_spec("sklearn"):
        return "it needs scikit-learn"
    if "plot.py" in command and not importlib.util.find_spec("matplotlib"):
        return "it needs matplotlib"
    tests = (test for pattern, test in TESTED_ELSEWHERE.items() if re.search(pattern, command))
    return next(tests, None)


def adapt(command: str) -> str:
    on_a_driver = ON_THE_STAND_IN if NEEDS_A_DRIVER.search(command) else []
    for pattern, replacement in on_a_driver + ALWAYS:
        command = re.sub(pattern, replacement, command)
    return command


ran = failed = 0
for name in sys.argv[1:]:
    for command in commands(Path(name)):
        if reason := excuse(command):
            print(f"left out ({reason}): {command}")
            continue
        script = ["bash", "-o", "pipefail", "-c", adapt(command)]
        result = subprocess.run(script, stdin=subprocess.DEVNULL, capture_output=True)
        ran += 1
        if result.returncode:
            failed += 1
            print(f"{name}: {command}\n{result.stderr.decode()}", file=sys.stderr)
print(f"{ran} ran, {failed} failed")
sys.exit(failed > 0 or ran == 0)
