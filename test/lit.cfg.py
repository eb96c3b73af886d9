"""Run the tests with build/bin/norm-lit, which passes the parameters below."""

import os
import platform
import shutil
import site
import sys
from pathlib import Path
from typing import Any

config: Any = globals()["config"]
params: dict[str, str] = globals()["lit_config"].params

root = Path(__file__).resolve().parent.parent
build = Path(params.get("build", root / "build"))
llvm = Path(params.get("llvm", "/usr/lib/llvm-22/bin"))

sys.dont_write_bytecode = True
site.addsitedir(str(root / "test"))
from lit_format import NormFormat  # noqa: E402

config.name = "norm"
config.test_format = NormFormat()
config.excludes = ["Inputs"]
config.test_exec_root = str(build / "test")

# What scripts/setup-vendors.sh has installed.
for variable, folder in [("CUDA_HOME", "vendors/nvidia/cu13"), ("ROCM_PATH", "vendors/hip/usr")]:
    if (build / folder).exists():
        os.environ[variable] = str(build / folder)

cuda = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
path = os.pathsep.join([str(build / "bin"), str(llvm), os.environ["PATH"], str(cuda / "bin")])
config.environment["PATH"] = path
# No test here depends on a GPU: with these empty, the drivers see none.
config.environment["CUDA_VISIBLE_DEVICES"] = ""
config.environment["HIP_VISIBLE_DEVICES"] = ""
# Nor on what an earlier one has left; the tests of the cache name a directory of their own.
config.environment["NORM_CACHE_DIR"] = "off"

config.substitutions += [
    ("%examples", str(root / "examples")),
    ("%root", str(root)),
    ("%build", str(build)),
    ("%llvm", str(llvm.parent)),
    ("%cc", params.get("cc", "cc")),
    ("%python", sys.executable),
]

if params.get("slow"):
    config.available_features.add("slow")
if tuple(map(int, platform.libc_ver()[1].split("."))) < (2, 38):
    config.available_features.add("glibc-before-2.38")
if (root / ".git").exists():
    config.available_features.add("git")
for feature, file in [
    ("shared-mlir", "lib/libnorm_mlir.so"),
    ("sanitizers", "bin/fuzz_npy"),
    ("sanitized-compiler", "bin/norm-test_asan"),
]:
    if (build / file).exists():
        config.available_features.add(feature)
for feature, program in [("ptxas", "ptxas"), ("lld", "ld.lld")]:
    if shutil.which(program, path=path):
        config.available_features.add(feature)
