#include "base/text_table.h"

#include <sys/random.h>
#include <xxhash.h>

#define FIRST_SLOTS 256

struct hpu_text_table_slot {
    uint32_t hash, id;
};

static uint32_t hash_of(const struct hpu_text_table *names, struct hpu_text text)
{
    return (uint32_t)XXH3_64bits_withSeed(text.data, text.size, names->seed);
}

struct hpu_text hpu_text_table_text(const struct hpu_text_table *names, uint32_t id)
{
    if (id == 0)
        return hpu_text_of("");
    return (struct hpu_text){(const char *)names->texts.data + names->ends[id - 1],
                             names->ends[id] - names->ends[id - 1] - 1};
}

uint32_t hpu_text_table_find(const struct hpu_text_table *names, struct hpu_text text)
{
    if (names->count == 0)
        return 0;

    uint32_t hash = hash_of(names, text), mask = names->slot_count - 1;
    for (uint32_t at = hash & mask; names->slots[at].id; at = (at + 1) & mask) {
        if (names->slots[at].hash != hash)
            continue;

        struct hpu_text known = hpu_text_table_text(names, names->slots[at].id);
        if (known.size == text.size && memcmp(known.data, text.data, text.size) == 0)
            return names->slots[at].id;
    }
    return 0;
}

static void place(struct hpu_text_table *names, struct hpu_text_table_slot slot)
{
    uint32_t mask = names->slot_count - 1, at = slot.hash & mask;

    while (names->slots[at].id)
        at = (at + 1) & mask;
    names->slots[at] = slot;
}

static void grow(struct hpu_text_table *names)
{
    struct hpu_text_table_slot *old = names->slots;
    uint32_t old_count = names->slot_count;

    if (!old && getrandom(&names->seed, sizeof names->seed, GRND_NONBLOCK) < 0)
        names->seed = (uintptr_t)names;
    names->slot_count = HPU_MAX(2 * old_count, FIRST_SLOTS);
    names->slots = hpu_alloc(names->slot_count, sizeof *old);
    for (uint32_t i = 0; old && i < old_count; i++)
        if (old[i].id)
            place(names, old[i]);
    free(old);
}

uint32_t hpu_text_table_add(struct hpu_text_table *names, struct hpu_text text)
{
    uint32_t id = ++names->count;

    if (2 * id > names->slot_count)
        grow(names);
    hpu_buf_append(&names->texts, text.data, text.size);
    hpu_buf_append(&names->texts, "", 1);
    names->ends = hpu_grow(names->ends, &names->ends_capacity, id + 1, sizeof *names->ends);
    names->ends[0] = 0;
    names->ends[id] = (uint32_t)names->texts.size;
    place(names, (struct hpu_text_table_slot){hash_of(names, text), id});
    return id;
}

void hpu_text_table_fini(struct hpu_text_table *names)
{
    hpu_buf_fini(&names->texts);
    free(names->ends);
    free(names->slots);
    *names = (struct hpu_text_table){0};
}

void hpu_by_name_grow(struct hpu_by_name *table, uint32_t id)
{
    size_t old = table->capacity;

    table->values = hpu_grow(table->values, &table->capacity, id + 1, sizeof *table->values);
    memset(table->values + old, 0, (table->capacity - old) * sizeof *table->values);
}

void hpu_by_name_fini(struct hpu_by_name *table)
{
    free(table->values);
    *table = (struct hpu_by_name){0};
}
