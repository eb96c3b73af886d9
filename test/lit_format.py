"""The kinds of test.

*.mlir, *.test   run their RUN lines
*_test.c         are built by CMake, and pass if they exit with 0; so do the sanitized twins that
                 sanitized/CMakeLists.txt builds
*.cases          run through norm-test, once on each simulated device

Where the variable CI is set, a test fails if it would be skipped for want of a vendor's tools.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lit.formats
import lit.Test
import lit.util

DEVICES = ("sim:sm_90", "sim:gfx942", "sim:gfx1100")
SANITIZERS = ("asan", "tsan")
NEEDED_IN_CI = {"cuda-headers", "hip-headers", "ptxas", "lld"}
ROOT = Path(__file__).resolve().parent.parent


def run(command: list[str], test: Any) -> Any:
    out, err, code = lit.util.executeCommand(command, cwd=str(ROOT), env=test.config.environment)
    output = f"{' '.join(command)}\nexit status {code}\n{out}{err}"
    return lit.Test.Result(lit.Test.PASS if code == 0 else lit.Test.FAIL, output)


class NormFormat(lit.formats.ShTest):  # type: ignore[misc]
    def getTestsForPath(
        self, suite: Any, path: tuple[str, ...], lit_config: Any, config: Any
    ) -> Iterator[Any]:
        name = path[-1]
        if name.endswith(".cases"):
            for device in DEVICES:
                yield lit.Test.Test(suite, (*path, device), config)
        elif name.endswith("_test.c"):
            yield lit.Test.Test(suite, path, config)
            programs = Path(config.test_exec_root).parent / "bin"
            for sanitizer in SANITIZERS:
                if (programs / f"{Path(name).stem}_{sanitizer}").exists():
                    yield lit.Test.Test(suite, (*path, sanitizer), config)
        elif name.endswith(".test") or (
            # The programs under execution/ are run by .cases files.
            name.endswith(".mlir") and path[0] != "execution"
        ):
            yield lit.Test.Test(suite, path, config)

    def execute(self, test: Any, lit_config: Any) -> Any:
        *folders, name = test.path_in_suite
        if name in DEVICES:
            cases = str(Path("test", *folders))
            return run(["norm-test", "--jobs=1", f"--device={name}", cases], test)
        if name in SANITIZERS:
            return run([f"{Path(folders[-1]).stem}_{name}"], test)
        if name.endswith(".c"):
            return run([Path(name).stem], test)
        result = super().execute(test, lit_config)
        missing = NEEDED_IN_CI.intersection(test.getMissingRequiredFeatures())
        if missing and os.environ.get("CI"):
            advice = "scripts/setup.sh and scripts/setup-vendors.sh install what CI needs"
            return lit.Test.Result(lit.Test.FAIL, f"missing: {', '.join(missing)}; {advice}")
        return result
