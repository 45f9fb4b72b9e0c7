/* The ids of a live stream's texts. It only grows, so looking a text up takes no lock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "clients/lib/writer.h"

/* Never defined, so the daemon pools the spans that have it, and warns of them. */
#define HPU_POOLED_ID ((UINT32_C(1) << 20) - 1)

struct hpu_entry {
    uint32_t id;
    char text[];
};

struct hpu_catalog {
    struct hputrace *writer;
    _Atomic(struct hpu_entry *) *slots;
    pthread_mutex_t lock; /* For adding. */
    size_t count, bytes;
};

/* Returns false if there is no memory. */
bool hpu_catalog_init(struct hpu_catalog *catalog, struct hputrace *writer);
void hpu_catalog_fini(struct hpu_catalog *catalog);

/* Tells the daemon of a new text first. NULL past the bounds, which for anything but a span's name
 * are a little further off. */
const struct hpu_entry *hpu_catalog_entry(struct hpu_catalog *catalog, const char *text,
                                          bool is_name);

static inline uint32_t hpu_entry_id(const struct hpu_entry *entry)
{
    return entry ? entry->id : HPU_POOLED_ID;
}
