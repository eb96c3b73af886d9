#include "lib/support/digest.h"

#include <stdio.h>
#include <string.h>

// table[k][b] is the effect of byte b followed by k zeros, so eight bytes go in one step.
static void fillCrcTable(uint32_t table[8][256]) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; bit++)
      crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    table[0][byte] = crc;
  }
  for (int k = 1; k < 8; k++)
    for (int byte = 0; byte < 256; byte++)
      table[k][byte] = (table[k - 1][byte] >> 8) ^ table[0][table[k - 1][byte] & 0xff];
}

uint32_t digestCrc32(const void *bytes, size_t size) {
  uint32_t table[8][256];
  fillCrcTable(table);
  const uint8_t *next = bytes;
  uint32_t crc = UINT32_MAX;
  for (; size >= 8; size -= 8, next += 8) {
    uint64_t before = crc;
    crc = 0;
    for (int k = 0; k < 8; k++)
      crc ^= table[7 - k][(uint8_t)(next[k] ^ (before >> (8 * k)))];
  }
  for (; size; size--)
    crc = (crc >> 8) ^ table[0][(uint8_t)(crc ^ *next++)];
  return ~crc;
}

enum { BLOCK_BYTES = 64, LENGTH_BYTES = 8 };

static const uint32_t roundConstants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t word, int bits) {
  return word >> bits | word << (32 - bits);
}

static void expandBlock(const uint8_t *block, uint32_t words[64]) {
  for (int i = 0; i < 16; i++, block += 4)
    words[i] =
        (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
  for (int i = 16; i < 64; i++) {
    uint32_t older = words[i - 15];
    uint32_t newer = words[i - 2];
    words[i] = words[i - 16] + (rotate(older, 7) ^ rotate(older, 18) ^ older >> 3) + words[i - 7] +
               (rotate(newer, 17) ^ rotate(newer, 19) ^ newer >> 10);
  }
}

static void absorbBlock(uint32_t state[8], const uint8_t *block) {
  uint32_t words[64];
  uint32_t v[8];
  expandBlock(block, words);
  memcpy(v, state, sizeof v);
  for (int i = 0; i < 64; i++) {
    uint32_t first = v[7] + (rotate(v[4], 6) ^ rotate(v[4], 11) ^ rotate(v[4], 25)) +
                     ((v[4] & v[5]) ^ (~v[4] & v[6])) + roundConstants[i] + words[i];
    uint32_t second = (rotate(v[0], 2) ^ rotate(v[0], 13) ^ rotate(v[0], 22)) +
                      ((v[0] & v[1]) ^ (v[0] & v[2]) ^ (v[1] & v[2]));
    memmove(v + 1, v, 7 * sizeof *v);
    v[4] += first;
    v[0] = first + second;
  }
  for (int i = 0; i < 8; i++)
    state[i] += v[i];
}

Digest digestSha256(const void *bytes, size_t size) {
  uint32_t state[8] = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
                       0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19};
  size_t rest = size % BLOCK_BYTES;
  for (size_t at = 0; at < size - rest; at += BLOCK_BYTES)
    absorbBlock(state, (const uint8_t *)bytes + at);
  uint8_t tail[2 * BLOCK_BYTES] = {0};
  if (rest)
    memcpy(tail, (const uint8_t *)bytes + size - rest, rest);
  tail[rest] = 0x80;
  size_t tailBytes = rest + LENGTH_BYTES < BLOCK_BYTES ? BLOCK_BYTES : 2 * BLOCK_BYTES;
  for (size_t i = 0; i < LENGTH_BYTES; i++)
    tail[tailBytes - 1 - i] = (uint8_t)((uint64_t)size * 8 >> (8 * i));
  for (size_t at = 0; at < tailBytes; at += BLOCK_BYTES)
    absorbBlock(state, tail + at);
  Digest digest;
  (void)snprintf(digest.digits, sizeof digest.digits, "%08x%08x%08x%08x", state[0], state[1],
                 state[2], state[3]);
  return digest;
}
