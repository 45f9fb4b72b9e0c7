/* The ids of a live stream's texts. It only grows, so looking a text up takes no lock.
 * base/text_table will not do here: it moves as it grows, and aborts when memory runs out. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "clients/lib/writer.h"

/* Never defined, so the daemon pools the spans that have it, and warns of them. */
#define HPU_POOLED_ID ((UINT32_C(1) << 20) - 1)

struct hpu_text_with_id {
    uint32_t id;
    char text[];
};

struct hpu_text_ids {
    struct hputrace *writer;
    _Atomic(struct hpu_text_with_id *) *slots;
    pthread_mutex_t lock; /* For adding. */
    size_t count, bytes;
};

/* Returns false if there is no memory. */
bool hpu_text_ids_init(struct hpu_text_ids *ids, struct hputrace *writer);
void hpu_text_ids_fini(struct hpu_text_ids *ids);

/* Tells the daemon of a new text first. NULL for want of memory, and past the bounds, which for
 * anything but a span's name are a little further off. */
const struct hpu_text_with_id *hpu_text_ids_get(struct hpu_text_ids *ids, const char *text,
                                                bool is_name);

static inline uint32_t hpu_id_or_pooled(const struct hpu_text_with_id *entry)
{
    return entry ? entry->id : HPU_POOLED_ID;
}
