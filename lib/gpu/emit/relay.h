// Tiles that are boxes, and the operands that they relay through local memory. See
// lib/gpu/schedule/box.h.
#ifndef NORM_GPU_EMIT_RELAY_H
#define NORM_GPU_EMIT_RELAY_H

#include "lib/gpu/emit/emitter.h" // IWYU pragma: export

// box.c

/// Where a piece lies along one side of its box.
typedef struct Stretch {
  MlirValue origin; // An i64.
  MlirValue length; // An i32: the elements that it has there.
  bool isRagged;    // That may be less than the box reaches.
} Stretch;

Stretch boxStretch(Emitter *e, const Piece *piece, int side);
/// An i32 tile: how far each vector lies from the origin. Rows past the end repeat the last ones.
MlirValue boxPlace(Emitter *e, const Piece *piece, int side);
/// Sets the coordinates and the mask of a piece that has its step of the rows, or its first column.
void boxEnter(Emitter *e, Piece *piece, GroupId group);

// relay.c

/// Makes those of the `needed` loads that are relayed, together, and clears their marks.
void relayLoads(Emitter *e, Piece *piece, bool *needed);
bool relayApplies(Emitter *e, const Piece *piece, const Access *access);
void relayStore(Emitter *e, const Piece *piece, const Output *output, MlirValue value);

#endif
