/* A glossary whose texts index an array: numbers run from 0, in order of first sight. */
#pragma once

#include "clients/common/glossary.h"

/* A text is new if it gets the number that `count` was. */
static inline uint32_t hpu_number_of(struct hpu_glossary *glossary, struct hpu_text text)
{
    const uint32_t id = hpu_glossary_find(glossary, text);

    return (id ? id : hpu_glossary_add(glossary, text)) - 1;
}

/* Valid until the next new text. */
static inline struct hpu_text hpu_numbered(const struct hpu_glossary *glossary, uint32_t number)
{
    return hpu_glossary_text(glossary, number + 1);
}

static inline struct hpu_text hpu_text_in(const struct hpu_buf *buf)
{
    return (struct hpu_text){buf->data ? (const char *)buf->data : "", buf->size};
}
