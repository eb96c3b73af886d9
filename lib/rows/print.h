// The row graph and its parts as text for people. docs/internals/row-graph.md explains how to read
// it.
#ifndef NORM_ROWS_PRINT_H
#define NORM_ROWS_PRINT_H

#include "lib/rows/part.h"

/// Zero-initialize, and set `text` and `program`. Tracing one function twice gives its axes the
/// same bits, so `program` may change to another trace of it, and the axes keep their names.
typedef struct Printer {
  Text *text;
  RowProgram *program;
  int axisNames[MAX_AXES]; // By bit, less one. They count from 1, in the order of first mention.
  int axisNameCount;
} Printer;

/// The operands, axes, nodes and stores of a finished program that is not yet divided into parts.
void printGraph(Printer *p);

/// A part's place among the others, and what each of its axes is for.
void printPartHeader(Printer *p, const Part *part, size_t number);
/// Its nodes and what it does with them, indented under a title.
void printPartBody(Printer *p, const Part *part);

void printAxis(Printer *p, const Axis *axis);
const char *printedSize(const Printer *p, Size size);

#endif
