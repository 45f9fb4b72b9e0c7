/* Upstream's built-in operations: what operands each has, and what it computes. */
#pragma once

#include "hpu/compute/numbers.h"

#define HPU_MOST_SOURCES 3
#define HPU_MOST_DESTINATIONS 2

/* An operation has a letter for each source, and for each destination. */
enum hpu_operand_type {
    HPU_WHOLE = 'N',   /* An integer of the operation's width. */
    HPU_BOOLEAN = 'B', /* One digit, 0 or 1. */
    HPU_AMOUNT = 'A',  /* A number of bits below the width, in as many digits as the program has. */
    HPU_TALLY = 'T',   /* A number of bits up to the width, likewise. */
};

/* A scalar comes after the source. */
struct hpu_call {
    unsigned bits;
    hpu_number in[HPU_MOST_SOURCES], out[HPU_MOST_DESTINATIONS];
};

struct hpu_operation {
    const char *name;
    const char *sources, *destinations;
    /* Sets `out`, which may have bits above the width. Returns false where nothing is defined. */
    bool (*compute)(struct hpu_call *call);

    const char *with_mirror; /* A name for it and its mirror, which has the sources swapped. */
    bool any_order;          /* With its sources swapped it is itself, or its mirror. */
    bool squares;            /* Its one source is both of `compute`'s, as in a + a. */
    bool has_simd_form;      /* NAME_SIMD is twelve of it side by side. */

    enum hpu_operand_type scalar; /* 0 for none. */
    /* The only scalar that could give these calls' results, whose sources are 0, 1, the largest
     * number and then any. */
    hpu_number (*solve)(const struct hpu_call calls[HPU_TRIALS]);
};

/* A NULL name ends them. Where two agree at some width, the more general comes first. */
extern const struct hpu_operation hpu_operations[];

/* Also cuts the results to the width. */
bool hpu_operation_compute(const struct hpu_operation *operation, struct hpu_call *call);
