"""The cases, and the file of results."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    program: str
    shape: str
    floor: float | None = None  # Replaces the copy's time where launch latency decides that.

    def __str__(self) -> str:
        return f"{self.program} {self.shape}"

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(int, self.shape.split("x")))


def read_suite(path: Path) -> list[Case]:
    cases, section = [], ""
    for words in map(str.split, path.read_text().splitlines()):
        if words and words[0].startswith("["):
            section = words[0]
        elif words and section == "[suite]" and not words[0].startswith("#"):
            cases.append(Case(words[0], words[1], float(words[3]) if words[3:] else None))
    return cases


# Microseconds, or why there are none, by the case's name and the contestant.
Results = dict[tuple[str, str], float | str]


def append_result(path: Path, case: Case, contestant: str, result: float | str) -> None:
    cells = ["", result] if isinstance(result, str) else [f"{result:.3f}", ""]
    with path.open("a", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        if file.tell() == 0:
            writer.writerow(["case", "contestant", "us", "failure"])
        writer.writerow([case, contestant, *cells])


def read_results(path: Path) -> Results:
    with path.open(newline="") as file:
        return {
            (row["case"], row["contestant"]): row["failure"] or float(row["us"])
            for row in csv.DictReader(file)
        }
