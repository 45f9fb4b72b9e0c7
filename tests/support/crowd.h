#pragma once

#include "tests/support/peer.h"

/* Connects `count` clients that misbehave in turn: random bytes, a header that declares a huge
 * array, half a message, silence, and queries whose answers they never read. Returns their
 * descriptors, for `disperse`. */
int *gather_rabble(size_t count, uint64_t seed);
void disperse(int *rabble, size_t count);
