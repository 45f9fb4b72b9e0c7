#pragma once

#include "hpu/program/program.h"

/* Returns `length` instructions and a SYNC, and advances `*seed`. The mix of units, the share of
 * flushes and the density of dependencies differ from one program to the next. */
struct hpu_program hpu_program_random(uint64_t *seed, size_t length);
