// What the definitions of the norm dialect's row ops share: reading an op's operands into one shape
// and compute type, and giving its results.
#ifndef NORM_CHECK_REFERENCE_SETTING_H
#define NORM_CHECK_REFERENCE_SETTING_H

#include "lib/check/reference/import.h"

/// Where an op works: the shape of x, with a grouped axis split in two.
typedef struct Setting {
  Importer *importer;
  Graph *graph;
  MlirOperation op;
  NormElementType compute;
  Shape outer;
  Shape shape;
  Axes axes;
  int splitAxis; ///< -1 if there are no groups.
} Setting;

Setting settingOpen(Importer *importer, MlirOperation op);
/// Splits `axis` into `outerSize` x `innerSize`, of which one is 0 and follows from the other.
void settingSplit(Setting *setting, int axis, int64_t outerSize, int64_t innerSize);
Vertex *settingSpread(const Setting *setting, Vertex *vertex);
/// In the compute type; NULL for a null value.
Vertex *settingValue(const Setting *setting, MlirValue value);
/// An operand that is shaped like x, in the compute type and the setting's shape.
Vertex *settingOperand(const Setting *setting, intptr_t position);
/// An attribute.
double settingNumber(const Setting *setting, const char *name, double fallback);
/// The result of an optional group, or a null value.
MlirValue settingResult(MlirOperation op, intptr_t group);
/// To the element type of `result`; one of 8 bits or fewer saturates.
Vertex *settingRound(const Setting *setting, Vertex *vertex, MlirValue result);
void settingGiveFull(const Setting *setting, MlirValue result, Vertex *vertex);
void settingGiveStatistic(const Setting *setting, MlirValue result, Vertex *vertex);

#endif
