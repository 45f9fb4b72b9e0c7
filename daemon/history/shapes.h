/* Fingerprints for a stream of IOps. A board runs a few programs over and over, at changing
 * addresses and in changing order of issue, so each is worked out once and then recognised. */
#pragma once

#include "hpu/program/dataflow.h"

/* All zeros is a new one. */
struct hpu_shapes {
    struct hpu_known_shape *known;
    uint32_t *stored; /* By address: which store of the IOp in hand wrote it last, or 0. */
    struct hpu_buf scratch;
    struct hpu_dataflow graph;
};

/* As hpu_dataflow_shape, of fewer than 2^24 words. With NULL for them, all is HPU_NONE. */
struct hpu_shape hpu_shapes_find(struct hpu_shapes *shapes, const uint32_t *words, size_t count);
void hpu_shapes_fini(struct hpu_shapes *shapes);

/* A queue of IOps' words, for another thread to work through. `words` may be NULL. */
void hpu_shapes_enqueue(struct hpu_buf *queue, const uint32_t *words, size_t count);
/* Frees the queue, and appends each one's fingerprint and family to `out`. */
void hpu_shapes_dequeue(struct hpu_shapes *shapes, struct hpu_buf *queue, struct hpu_buf *out);
