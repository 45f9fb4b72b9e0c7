/* The first stage of the JSON scanner: finds where tokens start.
 *
 * A token is one of {}[]:, outside a string, the quote that opens a string, or the first byte of
 * any other run of bytes. White space and the insides of strings, most of a trace, are thus passed
 * over 64 bytes at a time. */
#pragma once

#include "base/util.h"

/* An indexer may write this many entries past those that it reports. */
#define HPU_INDEX_SLACK 16

/* What the bytes so far mean for the next one. All zeros at the start; each is 0 or 1. */
struct hpu_index_state {
    uint64_t in_string, escaped, in_word;
};

struct hpu_indexer {
    const char *name;
    /* Appends the positions of the tokens in text[from, to) to `out`, and returns its new end. */
    uint32_t *(*run)(struct hpu_index_state *state, const uint8_t *text, uint32_t from, uint32_t to,
                     uint32_t *out);
};

/* Fastest first. The last is portable, and a NULL name follows it. */
extern const struct hpu_indexer hpu_indexers[];

/* The fastest, or the one that $HPUTRACE_SIMD names. */
const struct hpu_indexer *hpu_indexer_choose(void);
