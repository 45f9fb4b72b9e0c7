#include "base/text_table.h"

#include <xxhash.h>

static uint32_t hash_of(struct hpu_text text)
{
    return (uint32_t)XXH3_64bits_withSeed(text.data, text.size, (uintptr_t)hpu_hash_seed);
}

struct hpu_text hpu_text_table_text(const struct hpu_text_table *table, uint32_t id)
{
    return id ? hpu_text_table_at(table, id) : hpu_text_of("");
}

uint32_t hpu_text_table_find(const struct hpu_text_table *table, struct hpu_text text)
{
    uint32_t hash = hash_of(text), probes = 0;

    for (uint32_t id; (id = hpu_hash_index_next(&table->index, hash, &probes)) != HPU_NO_ITEM;) {
        struct hpu_text known = hpu_text_table_text(table, id);

        if (known.size == text.size && memcmp(known.data, text.data, text.size) == 0)
            return id;
    }
    return 0;
}

uint32_t hpu_text_table_append(struct hpu_text_table *table, struct hpu_text text)
{
    uint32_t id = ++table->count;

    hpu_buf_append(&table->texts, text.data, text.size);
    hpu_buf_append(&table->texts, "", 1);
    table->ends = hpu_grow(table->ends, &table->ends_capacity, id + 1, sizeof *table->ends);
    table->ends[0] = 0;
    table->ends[id] = (uint32_t)table->texts.size;
    memset(hpu_buf_reserve(&table->items, table->item_size), 0, table->item_size);
    table->items.size += table->item_size;
    return id;
}

uint32_t hpu_text_table_add(struct hpu_text_table *table, struct hpu_text text)
{
    const uint32_t id = hpu_text_table_append(table, text);

    hpu_hash_index_add(&table->index, hash_of(text), id);
    return id;
}

uint32_t hpu_text_table_intern(struct hpu_text_table *table, struct hpu_text text)
{
    uint32_t id = hpu_text_table_find(table, text);

    return id ? id : hpu_text_table_add(table, text);
}

void *hpu_text_table_get(struct hpu_text_table *table, struct hpu_text text, uint32_t limit)
{
    uint32_t id = table->count < limit ? hpu_text_table_intern(table, text)
                                       : hpu_text_table_find(table, text);

    return id ? hpu_text_table_item(table, id) : NULL;
}

void hpu_text_table_fini(struct hpu_text_table *table)
{
    hpu_buf_fini(&table->texts);
    hpu_buf_fini(&table->items);
    hpu_free(table->ends);
    hpu_hash_index_fini(&table->index);
    *table = (struct hpu_text_table){.item_size = table->item_size};
}

void hpu_by_name_grow(struct hpu_by_name *table, uint32_t id)
{
    size_t old = table->capacity;

    table->values = hpu_grow(table->values, &table->capacity, id + 1, sizeof *table->values);
    memset(table->values + old, 0, (table->capacity - old) * sizeof *table->values);
}

void hpu_by_name_fini(struct hpu_by_name *table)
{
    hpu_free(table->values);
    *table = (struct hpu_by_name){0};
}
