// How much memory elements take. Sizes count bits, and only these functions turn them into bytes.
#ifndef NORM_ABI_ELEMENT_H
#define NORM_ABI_ELEMENT_H

#include "norm/Element.h" // IWYU pragma: export

#include <stdint.h>

/// What one element takes in memory, which is 8 bits for an i1. It is a struct so that it cannot be
/// mistaken for a count of bytes.
typedef struct ElementSize {
  int bits;
} ElementSize;

/// No bits for an invalid type.
ElementSize elementSizeOf(NormElementType type);

/// Whether two elements share a byte. The first is its low half.
static inline bool elementIsNibble(ElementSize size) {
  return size.bits == 4;
}

/// What an element takes where each has an address of its own: in local memory and the workspace.
static inline ElementSize elementUnpacked(ElementSize size) {
  return elementIsNibble(size) ? (ElementSize){8} : size;
}

/// The bytes that `count` neighbouring elements reach into; -1 if that overflows.
int64_t bytesOfElements(ElementSize size, int64_t count);
/// The whole elements that fit in `bytes`.
int64_t elementsInBytes(ElementSize size, int64_t bytes);
/// The byte in which the element at `index` starts.
int64_t byteOfElement(ElementSize size, int64_t index);

/// What the address of a tensor is a multiple of, in bytes.
int64_t elementAlignment(ElementSize size);
/// For code that gives each element an address of its own, and so cannot take a part of a byte.
int elementWholeBytes(ElementSize size);

#endif
