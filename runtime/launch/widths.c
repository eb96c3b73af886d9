#include "runtime/launch/widths.h"

#include "lib/support/invariant.h"

enum {
  FREE_WIDTHS = 6,
  // A call is a point. This is four times the layers of a very deep model,
  FIRST_PRICE = 512,
  // and it doubles after this many kernels, so that no pattern of calls compiles without end.
  KERNELS_AT_A_PRICE = 4,
  // A width that is called again after a new one has come has outlasted a step.
  STEP_POINTS = 32,
};

static uint64_t keyOf(const Widths *widths, const Environment *environment) {
  uint64_t key = 0;
  for (size_t i = 0; i < widths->slotCount; i++)
    key = key * 0x9e3779b97f4a7c15 + (uint64_t)environment->slots[widths->slots[i]];
  return key;
}

static bool fixesName(const Expr *guard) {
  return guard->kind == EXPR_EQ && guard->left->kind == EXPR_NAME &&
         guard->right->kind == EXPR_CONSTANT;
}

void widthsLearn(Widths *widths, const NormSignature *signature, const Variant *variant,
                 const Environment *environment) {
  pthread_mutex_lock(&widths->lock);
  if (!widths->slotCount) {
    for (size_t i = 0; i < variant->info.guardCount && widths->slotCount < WIDTHS_MOST_SIZES; i++)
      if (fixesName(variant->guards[i].expr))
        widths->slots[widths->slotCount++] =
            signatureSlotOf(signature, variant->guards[i].expr->left);
    widths->fixed[0] = keyOf(widths, environment);
    widths->fixedCount = 1;
  }
  pthread_mutex_unlock(&widths->lock);
}

// A new width takes the place of the one that was called longest ago.
static WatchedWidth *watch(Widths *widths, uint64_t key) {
  WatchedWidth *oldest = widths->watched;
  for (WatchedWidth *width = oldest; width < widths->watched + WIDTHS_WATCHED; width++) {
    if (width->lastCall && width->key == key)
      return width;
    oldest = width->lastCall < oldest->lastCall ? width : oldest;
  }
  widths->lastArrival = widths->calls;
  *oldest = (WatchedWidth){.key = key, .lastCall = widths->calls};
  return oldest;
}

static bool earns(Widths *widths, uint64_t key) {
  INVARIANT(widths->fixedCount >= FREE_WIDTHS);
  widths->calls++;
  WatchedWidth *width = watch(widths, key);
  width->points += width->lastCall < widths->lastArrival ? STEP_POINTS : 1;
  width->lastCall = widths->calls;
  size_t earned = widths->fixedCount - FREE_WIDTHS;
  return width->points >= (uint64_t)FIRST_PRICE << earned / KERNELS_AT_A_PRICE;
}

static bool countLocked(Widths *widths, uint64_t key) {
  for (size_t i = 0; i < widths->fixedCount; i++)
    if (widths->fixed[i] == key)
      return true;
  if (widths->fixedCount == WIDTHS_MOST_FIXED ||
      (widths->fixedCount >= FREE_WIDTHS && !earns(widths, key)))
    return false;
  widths->fixed[widths->fixedCount++] = key;
  return true;
}

bool widthsCountCall(Widths *widths, const Environment *environment) {
  pthread_mutex_lock(&widths->lock);
  bool isFixed = !widths->slotCount || countLocked(widths, keyOf(widths, environment));
  pthread_mutex_unlock(&widths->lock);
  return isFixed;
}
