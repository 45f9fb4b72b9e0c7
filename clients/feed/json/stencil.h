/* A short cut through lists that a program has written, where thousands of elements differ only in
 * their numbers. A stencil is the text of one element with holes in it, together with what the
 * reader made of that element. Text that fits a stencil needs no scanning, only comparing.
 *
 * The reader reads an element as usual, but declares the holes: values that it ignores, and numbers
 * that it does nothing with but put them in a slot of its result. All else is compared exactly, so
 * a stencil gives what the reader would have given. */
#pragma once

#include "clients/feed/json/json.h"

#define HPU_STENCIL_SLOTS 6

/* The start of a reader's result. The rest is copied as it is. */
struct hpu_stencil_values {
    uint64_t at[HPU_STENCIL_SLOTS];
};

/* Becomes json->stencils. The results have `result_size` bytes. */
void hpu_stencils_attach(struct hpu_json *json, size_t result_size);
void hpu_stencils_detach(struct hpu_json *json);

/* These work with no stencils attached as well. */

/* The element cannot serve as a stencil. */
void hpu_stencil_refuse(struct hpu_json *json);
/* Like hpu_json_skip. */
void hpu_stencil_ignore(struct hpu_json *json);
/* Like hpu_json_uint, for a number that must fit `bits` and goes into a slot from bit `low` up. */
bool hpu_stencil_number(struct hpu_json *json, unsigned slot, unsigned low, unsigned bits,
                        uint64_t *out);

/* Like hpu_json_value and hpu_json_scaled at scale 3, for a number that fills a slot. */
bool hpu_stencil_thousandths(struct hpu_json *json, unsigned slot, int64_t *out);
/* Like hpu_json_value, for a text that the reader deals with afresh in every element. Its slot must
 * be 0 in the result that is learnt; after a match, hpu_stencil_slot_text gives the text. */
enum hpu_json_type hpu_stencil_text(struct hpu_json *json, unsigned slot, struct hpu_text *text);

static inline struct hpu_text hpu_stencil_slot_text(const struct hpu_json *json, uint64_t slot)
{
    return (struct hpu_text){json->text + (slot >> 32), (uint32_t)slot};
}

/* Call this after every element, with its result, or with NULL if it was not a good object. */
void hpu_stencil_learn(struct hpu_json *json, const void *result);

/* After hpu_stencil_learn: takes the next element of the list and gives its result, if it fits a
 * stencil. Call it until it returns false, and only then use the scanner again. */
bool hpu_stencil_match(struct hpu_json *json, void *result);
