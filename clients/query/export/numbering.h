/* A text table whose texts index an array: numbers run from 0, in order of first sight. */
#pragma once

#include "base/text_table.h"

/* A text is new if it gets the number that `count` was. */
static inline uint32_t hpu_number_of(struct hpu_text_table *text_table, struct hpu_text text)
{
    const uint32_t id = hpu_text_table_find(text_table, text);

    return (id ? id : hpu_text_table_add(text_table, text)) - 1;
}

/* Valid until the next new text. */
static inline struct hpu_text hpu_numbered(const struct hpu_text_table *text_table, uint32_t number)
{
    return hpu_text_table_text(text_table, number + 1);
}
