/* What the writer's ids stand for at this point of the stream. */
#pragma once

#include "base/text.h"
#include "proto/span.h"

#define HPU_SPAN_ID_LIMIT (UINT32_C(1) << 20)
#define HPU_WRITER_TEXTS_BYTES (8 * HPU_MIB)
#define HPU_WRITER_TEXTS_REPLAY_BYTES (128 * HPU_MIB)

/* Stands in for a text that is not known, or past a bound. */
#define HPU_POOLED_TEXT "(other)"

struct hpu_writer_text {
    char *text; /* Owned; NULL if the id is not defined, or its text did not fit. */
    /* For whoever reads the writer's texts, to keep what it has worked out about the text. Both are
     * 0 again whenever the id is defined. */
    uint32_t memo;
    uint8_t verdict;
    bool receives;        /* In a task of this name, a pipeline's stage waits for the one before. */
    struct hpu_site site; /* As a track. */
};

struct hpu_writer_texts {
    struct hpu_writer_text *by_id;
    size_t count, capacity;
    size_t bytes, limit_bytes;
};

void hpu_writer_texts_define(struct hpu_writer_texts *writer_texts, uint64_t id,
                             struct hpu_text text);
/* For an id that has just been defined. */
void hpu_writer_texts_place(struct hpu_writer_texts *writer_texts, uint64_t id,
                            struct hpu_site site);
/* Leaves it empty, with its limit. */
void hpu_writer_texts_fini(struct hpu_writer_texts *writer_texts);

/* NULL for 0, and for an id that has no text. */
static inline struct hpu_writer_text *
hpu_writer_texts_find(const struct hpu_writer_texts *writer_texts, uint32_t id)
{
    return id < writer_texts->count && writer_texts->by_id[id].text ? &writer_texts->by_id[id]
                                                                    : NULL;
}

static inline struct hpu_site hpu_writer_texts_site(const struct hpu_writer_texts *writer_texts,
                                                    uint32_t track)
{
    return track < writer_texts->count ? writer_texts->by_id[track].site : (struct hpu_site){0};
}

/* NULL only for 0. */
static inline const char *hpu_writer_texts_text(const struct hpu_writer_texts *writer_texts,
                                                uint32_t id)
{
    const struct hpu_writer_text *known = hpu_writer_texts_find(writer_texts, id);

    return known ? known->text : id ? HPU_POOLED_TEXT : NULL;
}
