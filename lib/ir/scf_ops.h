// Typed helpers for structured control flow. Regions open and close with a begin and end pair.
#ifndef NORM_IR_SCF_OPS_H
#define NORM_IR_SCF_OPS_H

#include "lib/ir/builder.h"

/// Opens an scf.for and moves into its body. Bounds are signed.
MlirOperation beginFor(Builder *b, MlirValue from, MlirValue to, MlirValue step, ValueList initial);
MlirValue forIndex(MlirOperation loop);
MlirValue forCarried(MlirOperation loop, size_t position);
/// Asks every later compiler not to unroll the loop.
void forKeepRolled(Builder *b, MlirOperation loop);

/// Opens an scf.if and moves into its first branch.
MlirOperation beginIf(Builder *b, MlirValue condition, TypeList results);
/// Makes the first branch work out the thread's indices anew, so that it keeps no register busy in
/// the code before it. This suits a branch that is seldom taken.
void ifKeepApart(Builder *b, MlirOperation branch);
/// Closes the first branch and moves into the second.
void beginElse(Builder *b, MlirOperation branch, ValueList yielded);

/// Closes the last region of a loop or branch, and moves to just after it.
void endRegion(Builder *b, MlirOperation op, ValueList yielded);

void buildAssert(Builder *b, MlirValue condition, const char *message);

/// Gives an scf.for one more carried value, whose block argument the caller has added. This
/// destroys `loop`, and moves its body into a new op.
void forExtend(Builder *b, MlirOperation loop, MlirValue initial, MlirValue yielded);

typedef struct ValueEdge {
  MlirValue from, to;
} ValueEdge;
typedef ARRAY(ValueEdge) ValueEdges;

/// Every way in which the scf ops among `ops` pass a value on to a block argument or a result.
ValueEdges controlEdges(Arena *arena, OpArray ops);

#endif
