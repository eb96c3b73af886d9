// A ptxas that is missing, fails, dies, hangs or writes nothing gives an error, and leaves no file.

// RUN: rm -rf %t && split-file %s %t && mkdir %t/temporary && chmod +x %t/*.sh
// DEFINE: %{compile} = TMPDIR=%t/temporary norm-opt %t/kernel.mlir --target=sm_90 --emit=cubin \
// DEFINE:   -o %t/temporary/kernel.cubin 2>&1

// RUN: not env NORM_PTXAS= %{compile} | FileCheck %s --check-prefix=NONE
// NONE: a cubin needs ptxas, which was not found: install the CUDA Toolkit, or set NORM_PTXAS

// RUN: not env NORM_PTXAS=%t/absent %{compile} | FileCheck %s --check-prefix=WRONG
// WRONG: NORM_PTXAS is '{{.*}}absent', which is not a program

// RUN: not env NORM_PTXAS=%t/fails.sh %{compile} | FileCheck %s --check-prefix=FAILS
// FAILS: fails.sh failed with exit code 3:
// FAILS-NEXT: its own words
// FAILS: NORM_PTXAS can name another ptxas

// RUN: not env NORM_PTXAS=%t/old.sh %{compile} | FileCheck %s --check-prefix=OLD
// OLD: old.sh is too old for sm_90, which needs PTX 8.1

// RUN: not env NORM_PTXAS=%t/dies.sh %{compile} | FileCheck %s --check-prefix=DIES
// DIES: dies.sh was ended by signal 9

// RUN: not env NORM_PTXAS=%t/hangs.sh NORM_TOOL_TIMEOUT=0.1 %{compile} \
// RUN:   | FileCheck %s --check-prefix=HANGS
// HANGS: hangs.sh did not finish in 0.1 s

// RUN: not env NORM_PTXAS=true %{compile} | FileCheck %s --check-prefix=SILENT
// SILENT: true wrote no ELF file

// RUN: rmdir %t/temporary

//--- kernel.mlir
llvm.func @k() attributes {nvvm.kernel, norm.threads = 1} { llvm.return }

//--- fails.sh
#!/bin/sh
echo its own words >&2
exit 3

//--- old.sh
#!/bin/sh
echo "ptxas fatal : Unsupported .version 8.1; current version is '7.8'" >&2
exit 255

//--- dies.sh
#!/bin/sh
kill -9 $$

//--- hangs.sh
#!/bin/sh
exec sleep 30
