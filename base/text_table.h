/* Interned texts: each has one id, counted from 1 in order of arrival, and may have an item of the
 * caller's. All zeros is an empty table. Texts and items move when a text is added. */
#pragma once

#include "base/hash_index.h"
#include "base/text.h"

struct hpu_text_table {
    size_t item_size; /* Set it, or leave it 0, before the first text. */
    uint32_t count;
    struct hpu_buf texts; /* Back to back, each with a terminator. */
    uint32_t *ends;       /* Text n lies between ends[n - 1] and ends[n]. */
    size_t ends_capacity;
    struct hpu_buf items;
    struct hpu_hash_index index;
};

/* 0 if the text is not there. */
uint32_t hpu_text_table_find(const struct hpu_text_table *table, struct hpu_text text);
/* For a text that is not there. Its item is all zeros. The caller bounds `count` and `texts`. */
uint32_t hpu_text_table_add(struct hpu_text_table *table, struct hpu_text text);
/* The same, but quicker, for a text that will only be looked up by its id. */
uint32_t hpu_text_table_append(struct hpu_text_table *table, struct hpu_text text);
/* Finds it, or else adds it. */
uint32_t hpu_text_table_intern(struct hpu_text_table *table, struct hpu_text text);
/* Terminated. 0 gives "". */
struct hpu_text hpu_text_table_text(const struct hpu_text_table *table, uint32_t id);
/* Leaves it empty, with its item size. */
void hpu_text_table_fini(struct hpu_text_table *table);

/* hpu_text_table_text, for an id that is not 0. */
static inline struct hpu_text hpu_text_table_at(const struct hpu_text_table *table, uint32_t id)
{
    return (struct hpu_text){(const char *)table->texts.data + table->ends[id - 1],
                             table->ends[id] - table->ends[id - 1] - 1};
}

static inline void *hpu_text_table_item(const struct hpu_text_table *table, uint32_t id)
{
    return table->items.data + (id - 1) * table->item_size;
}

/* The item of a text, which is added if it is new. NULL if that would make more than `limit`. */
void *hpu_text_table_get(struct hpu_text_table *table, struct hpu_text text, uint32_t limit);

/* A number for each name, 0 until it is set. All zeros is an empty one. */
struct hpu_by_name {
    uint32_t *values;
    size_t capacity;
};

void hpu_by_name_grow(struct hpu_by_name *table, uint32_t id);

/* Valid until the next call. */
static inline uint32_t *hpu_by_name(struct hpu_by_name *table, uint32_t id)
{
    if (HPU_UNLIKELY(id >= table->capacity))
        hpu_by_name_grow(table, id);
    return &table->values[id];
}

void hpu_by_name_fini(struct hpu_by_name *table);
