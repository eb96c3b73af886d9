// Sizes in bits become the right bytes, also where an element is a part of one.
#include "lib/abi/element.h"
#include "test/expect.h"

int main(void) {
  ElementSize nibble = {4}, six = {6}, half = elementSizeOf(NORM_BF16);
  EXPECT(half.bits == 16 && elementSizeOf(NORM_I1).bits == 8);
  EXPECT(bytesOfElements(half, 13) == 26 && elementsInBytes(half, 27) == 13);
  EXPECT(bytesOfElements(nibble, 13) == 7 && elementsInBytes(nibble, 7) == 14);
  EXPECT(bytesOfElements(six, 9) == 7 && elementsInBytes(six, 7) == 9);
  EXPECT(byteOfElement(nibble, 13) == 6 && byteOfElement(half, -3) == -6);
  EXPECT(elementAlignment(nibble) == 1 && elementAlignment(half) == 2);
  // Only the bytes must fit in 63 bits, and not the bits.
  EXPECT(bytesOfElements(half, INT64_MAX / 2) == INT64_MAX - 1);
  EXPECT(bytesOfElements(half, INT64_MAX / 2 + 1) == -1);
  EXPECT(bytesOfElements(nibble, INT64_MAX) == INT64_C(1) << 62);
  return 0;
}
