/* Fingerprints and operations for a stream of IOps. A board runs a few programs over and over, at
 * changing addresses and in changing order of issue, so each is worked out once and then
 * recognised. */
#pragma once

#include "daemon/history/scalar_calls.h"

/* The caller may set the first two fields, and leaves the rest zero. */
struct hpu_shapes {
    struct hpu_trial_memory *trials; /* Borrowed. */
    uint64_t owner;                  /* Of the stream in hand. */

    struct hpu_known_shape *known;
    struct hpu_slot_use *slots; /* By address, for the IOp in hand. */
    struct hpu_buf scratch;
    struct hpu_dataflow graph;
    struct hpu_scalar_calls calls;
};

/* As hpu_dataflow_shape, of fewer than 2^24 words. With NULL for them, all is HPU_NONE. Unless
 * `operation` is NULL, it gets what they compute, or "", which is valid until the next call. */
struct hpu_shape hpu_shapes_find(struct hpu_shapes *shapes, const uint32_t *words, size_t count,
                                 const char **operation);
void hpu_shapes_fini(struct hpu_shapes *shapes);

/* A queue of IOps' words, for another thread to work through. `words` may be NULL. An IOp with a
 * label is given no operation. */
void hpu_shapes_enqueue(struct hpu_buf *queue, const uint32_t *words, size_t count, bool labelled);
/* Frees the queue, and appends each one to `out` by hpu_record_put_shape. */
void hpu_shapes_dequeue(struct hpu_shapes *shapes, struct hpu_buf *queue, struct hpu_buf *out);
