/* Texts, numbered from 1 in the order in which they were added. All zeros is an empty table. */
#pragma once

#include "base/text.h"

struct hpu_text_table {
    uint32_t count;
    struct hpu_buf texts; /* Back to back, each with a terminator. */
    uint32_t *ends;       /* Text n lies between ends[n - 1] and ends[n]. */
    size_t ends_capacity;
    struct hpu_text_table_slot *slots;
    uint32_t slot_count;
    uint64_t seed;
};

/* 0 if the text is not there. */
uint32_t hpu_text_table_find(const struct hpu_text_table *names, struct hpu_text text);
/* For a text that is not there. The caller bounds `count` and `texts.size`. */
uint32_t hpu_text_table_add(struct hpu_text_table *names, struct hpu_text text);
/* Terminated, and valid until the next addition. 0 gives "". */
struct hpu_text hpu_text_table_text(const struct hpu_text_table *names, uint32_t id);
void hpu_text_table_fini(struct hpu_text_table *names);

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
