#include "tools/common/tool.h"
#include "tools/norm-run/run.h"

int main(int argc, char **argv) {
  toolStart("norm-run");
  return runMain(argc, argv);
}
