// What global and local accesses share: addresses, and moving words to and from them.
#ifndef NORM_GPU_LOWER_MEMORY_H
#define NORM_GPU_LOWER_MEMORY_H

#include "lib/gpu/lower/lowering.h"

/// A pointer and a constant, kept apart until the access so that the constant folds into it.
typedef struct Address {
  MlirValue pointer;
  int64_t bytes;
} Address;

/// `base` plus `index` elements of `bytes` each.
Address addressAdvance(Lowering *l, Address base, Element index, int bytes);
MlirValue addressValue(Lowering *l, Address address);

/// What one instruction moves.
typedef struct Transfer {
  Address address;
  int bytes; // 1, 2, 4, 8 or 16.
  int alignment;
  /// An i32, with fewer than 4 bytes at its bottom, or a vector of them.
  MlirValue value;
} Transfer;

typedef struct CacheHints {
  bool streaming, invariant;
  bool collides; ///< Tells the simulator, and changes no code.
} CacheHints;

MlirValue transferLoad(Lowering *l, const Transfer *transfer, CacheHints hints);
void transferStore(Lowering *l, const Transfer *transfer, CacheHints hints);
/// The value of a transfer of `bytes` that holds these elements.
MlirValue transferFromElements(Lowering *l, MlirType type, const Element *elements, int bytes);
/// The element at `index` in a transfer's value.
Element transferElement(Lowering *l, MlirType type, MlirValue value, int index);

// counted.c

void countedStore(Lowering *l, const Transfer *transfer, MlirValue peer);

// local_memory.c

typedef struct LocalSite LocalSite;
const LocalSite *localAtomicSite(Lowering *l, MlirOperation op);
/// Where one register of that norm.local_atomic goes.
Address localAtomicAddress(Lowering *l, const LocalSite *site, int64_t reg);

// global_memory.c

/// Emits the loads of a tile of `type`, whose elements are then all set.
Tile *globalLoadTile(Lowering *l, const GlobalAccess *access, MlirType type);
Address globalAddress(Lowering *l, const GlobalAccess *access, int64_t reg);
/// Under the simulator, checks the contiguity that an access declares.
void globalCheckRuns(Lowering *l, const GlobalAccess *access);

#endif
