#ifndef NORM_TOOLS_NORM_RUN_RUN_H
#define NORM_TOOLS_NORM_RUN_RUN_H

// All of norm-run. It returns the exit status, or ends the process on bad input. After a success it
// has freed all that it allocated, and can be called again.
int runMain(int argc, char **argv);

#endif
