/* Finds the items of someone else's array by their hash: open addressing, at most half full. The
 * caller compares the keys. All zeros is an empty one. */
#pragma once

#include "base/util.h"

#define HPU_NO_ITEM UINT32_MAX

struct hpu_hash_index {
    struct hpu_hash_index_slot {
        uint32_t hash;
        uint32_t item; /* Plus one; 0 if the slot is free. */
    } * slots;
    uint32_t size, count;
};

/* Differs from one process to the next, so that no file can be made of keys that collide. */
extern const void *const hpu_hash_seed;

static inline uint32_t hpu_hash_pair(uint64_t a, uint64_t b)
{
    uint64_t seed = (uintptr_t)hpu_hash_seed * UINT64_C(0x9e3779b97f4a7c15);
    unsigned __int128 product = (unsigned __int128)(a ^ seed) * (b ^ ~(seed >> 7));

    return (uint32_t)(((uint64_t)(product >> 64) ^ (uint64_t)product) * 0xd6e8feb86659fd93 >> 32);
}

/* The next item with this hash, or HPU_NO_ITEM. `*probes` starts at 0. */
static inline uint32_t hpu_hash_index_next(const struct hpu_hash_index *index, uint32_t hash,
                                           uint32_t *probes)
{
    while (index->size > 0) {
        struct hpu_hash_index_slot slot = index->slots[(hash + (*probes)++) & (index->size - 1)];

        if (slot.hash == hash || slot.item == 0)
            return slot.item - 1;
    }
    return HPU_NO_ITEM;
}

/* For a caller that knows which hash it will soon look for. */
static inline void hpu_hash_index_prefetch(const struct hpu_hash_index *index, uint32_t hash)
{
    if (index->size > 0)
        __builtin_prefetch(&index->slots[hash & (index->size - 1)]);
}

void hpu_hash_index_add(struct hpu_hash_index *index, uint32_t hash, uint32_t item);
/* Makes the match that hpu_hash_index_next has just returned stand for `item` instead. */
void hpu_hash_index_replace(struct hpu_hash_index *index, uint32_t hash, uint32_t probes,
                            uint32_t item);
void hpu_hash_index_fini(struct hpu_hash_index *index);
