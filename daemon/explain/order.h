/* What the locks alone tell of a program's order. */
#pragma once

#include "hpu/program/insn.h"

/* `words` are in Issue order. For each, whether it is a PBS that every PBS issued before it must
 * precede in the program, and every one issued after it must follow. The caller frees the result.
 */
bool *hpu_order_find_pivots(const uint32_t *words, size_t count);
