// The definitions of the ops that quantize and lay out scales.
#ifndef NORM_CHECK_REFERENCE_QUANTIZATION_H
#define NORM_CHECK_REFERENCE_QUANTIZATION_H

#include "lib/check/reference/import.h"

void defineQuantize(Importer *importer, MlirOperation op);
void defineDequantize(Importer *importer, MlirOperation op);
void defineSwizzle(Importer *importer, MlirOperation op);
void defineUnswizzle(Importer *importer, MlirOperation op);

#endif
