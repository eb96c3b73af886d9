// Checksums and hashes. They are here so that the runtime needs no library beyond libc.
#ifndef NORM_SUPPORT_DIGEST_H
#define NORM_SUPPORT_DIGEST_H

#include <stddef.h>
#include <stdint.h>

/// The CRC-32 of zlib and PNG.
uint32_t digestCrc32(const void *bytes, size_t size);

enum { DIGEST_DIGITS = 32 };

/// The first half of a SHA-256, in hexadecimal.
typedef struct Digest {
  char digits[DIGEST_DIGITS + 1];
} Digest;

Digest digestSha256(const void *bytes, size_t size);

#endif
