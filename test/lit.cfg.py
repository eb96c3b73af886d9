import os

import lit.formats

config.name = "norm"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
config.test_exec_root = os.path.join(root, "build", "test")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(root, "build", "bin"), "/usr/lib/llvm-22/bin", os.environ["PATH"]]
)
config.substitutions.append(("%examples", os.path.join(root, "examples")))
