// Division by a quantization scale, without a division for each element.
#include "lib/emit/emitter.h"

#include <string.h>

static bool isClamp(const Node *node) {
  return node->kind == NODE_OP &&
         (!strcmp(node->opName, "arith.minimumf") || !strcmp(node->opName, "arith.maximumf"));
}

// Whether a value is only ever clamped and converted to 8 bits.
static bool isOnlyQuantized(Emitter *e, const Node *node, int clampsLeft) {
  for (size_t i = 0; i < e->plan->outputs.count; i++)
    if (e->plan->outputs.items[i].value == node)
      return false;
  for (size_t i = 0; i < e->plan->part->nodes.count; i++) {
    const Node *user = e->plan->part->nodes.items[i];
    if (user->inputs[0] != node && user->inputs[1] != node && user->inputs[2] != node)
      continue;
    bool converts =
        user->kind == NODE_OP && !strcmp(user->opName, "norm.convert") && typeBits(user->type) == 8;
    if (!converts && !(clampsLeft && isClamp(user) && isOnlyQuantized(e, user, clampsLeft - 1)))
      return false;
  }
  return true;
}

static MlirValue emitFma(Emitter *e, MlirValue x, MlirValue y, MlirValue z) {
  MlirValue operands[] = {x, y, z};
  tileStretchAll(e, operands, 3);
  return buildValue(e->b, "math.fma", mlirValueGetType(operands[0]), (ValueList){operands, 3},
                    noAttributes);
}

// x / scale, for a scale that many elements share: a product with its reciprocal, corrected by the
// exact remainder. That rounds as division does, except for quotients far too small or large for 8
// bits to tell apart, and needs no slow path. The scale is first brought near 1 by a power of two,
// so that neither the reciprocal nor the remainder leaves f32's range.
MlirValue emitQuantizedQuotient(Emitter *e, MlirValue x, MlirValue scale) {
  Builder *b = e->b;
  MlirType type = mlirValueGetType(scale);
  MlirValue magnitude = buildUnary(b, "math.absf", scale);
  MlirValue isTiny = buildCompareFloat(b, FLOAT_OLT, magnitude, buildFloat(b, type, 0x1p-60));
  MlirValue isHuge = buildCompareFloat(b, FLOAT_OGT, magnitude, buildFloat(b, type, 0x1p60));
  MlirValue one = buildFloat(b, type, 1);
  MlirValue factor = buildSelect(b, isHuge, buildFloat(b, type, 0x1p-64), one);
  factor = buildSelect(b, isTiny, buildFloat(b, type, 0x1p96), factor);
  scale = buildMul(b, scale, factor);
  x = tileBinary(e, "arith.mulf", x, factor);
  MlirValue reciprocal = buildBinary(b, "arith.divf", one, scale);
  MlirValue rough = tileBinary(e, "arith.mulf", x, reciprocal);
  MlirValue excess = emitFma(e, rough, scale, buildUnary(b, "arith.negf", x));
  MlirValue corrected = emitFma(e, excess, buildUnary(b, "arith.negf", reciprocal), rough);
  // An infinite or zero operand has no remainder.
  return buildSelect(b, buildCompareFloat(b, FLOAT_UNO, corrected, corrected), rough, corrected);
}

bool quotientIsQuantized(Emitter *e, const Node *node, const MlirValue *inputs) {
  return !strcmp(node->opName, "arith.divf") && mlirTypeIsAF32(node->type) &&
         tileRegisterCount(mlirValueGetType(inputs[0])) >=
             4 * tileRegisterCount(mlirValueGetType(inputs[1])) &&
         isOnlyQuantized(e, node, 2);
}
