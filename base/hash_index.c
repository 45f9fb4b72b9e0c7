#include "base/hash_index.h"

#include "base/alloc.h"

/* The address at which the program was loaded is random enough, and needs no I/O. */
const void *const hpu_hash_seed = &hpu_hash_seed;

static void place(struct hpu_hash_index *index, struct hpu_hash_index_slot slot)
{
    uint32_t at = slot.hash;

    while (index->slots[at & (index->size - 1)].item)
        at++;
    index->slots[at & (index->size - 1)] = slot;
}

static void grow(struct hpu_hash_index *index)
{
    struct hpu_hash_index old = *index;

    index->size = old.size ? 2 * old.size : 64;
    index->slots = hpu_alloc(index->size, sizeof *index->slots);
    for (uint32_t i = 0; i < old.size; i++)
        if (old.slots[i].item)
            place(index, old.slots[i]);
    hpu_free(old.slots);
}

void hpu_hash_index_add(struct hpu_hash_index *index, uint32_t hash, uint32_t item)
{
    if (index->count++ >= index->size / 2)
        grow(index);
    place(index, (struct hpu_hash_index_slot){hash, item + 1});
}

void hpu_hash_index_replace(struct hpu_hash_index *index, uint32_t hash, uint32_t probes,
                            uint32_t item)
{
    index->slots[(hash + probes - 1) & (index->size - 1)].item = item + 1;
}

void hpu_hash_index_fini(struct hpu_hash_index *index)
{
    hpu_free(index->slots);
    *index = (struct hpu_hash_index){0};
}
