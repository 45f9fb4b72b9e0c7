/* What every reader of a profile has: its names, and the way out for its spans. */
#pragma once

#include "base/text_table.h"
#include "clients/feed/input.h"
#include "proto/span.h"

/* Past either, new names are pooled. */
#define HPU_PROFILE_NAME_LIMIT 500000
#define HPU_PROFILE_TEXT_LIMIT (64 * HPU_MIB)

#define HPU_PROFILE_BATCH 1024

struct hpu_profile {
    struct hpu_input *input; /* Borrowed. */
    struct hpu_text_table names;
    struct hpu_by_name defined;        /* Whether the current stream has had its mark. */
    struct hpu_by_name ranks, devices; /* The sites of tracks. */
    struct hpu_buf unescaped;
    struct hpu_span batch[HPU_PROFILE_BATCH];
    size_t batch_count;
};

struct hpu_profile *hpu_profile_new(struct hpu_input *input);
void hpu_profile_free(struct hpu_profile *profile);

/* The number of a span's name or detail. The empty text is 0. */
uint32_t hpu_profile_name(struct hpu_profile *profile, struct hpu_text text);
/* The same for a type, a category or a track. These are few and every grouping needs them, so they
 * have room of their own after names have run out. */
uint32_t hpu_profile_label(struct hpu_profile *profile, struct hpu_text text);
/* Says where a track is, before its first span is sent. */
void hpu_profile_place(struct hpu_profile *profile, uint32_t track, struct hpu_site site);
/* The content of a JSON string, valid until the next call. */
struct hpu_text hpu_profile_unescape(struct hpu_profile *profile, struct hpu_text raw);

/* Starts a stream; `part` is that of struct hpu_target. */
int hpu_profile_begin(struct hpu_profile *profile, enum hpu_record_type type, const char *part,
                      struct hpu_error *err);
/* Queues a span, after the marks for whichever of its names the stream has not had. */
int hpu_profile_send(struct hpu_profile *profile, const struct hpu_span *span,
                     struct hpu_error *err);
int hpu_profile_flush(struct hpu_profile *profile, struct hpu_error *err);

/* Work with no start, no children and no step. */
static inline struct hpu_span hpu_span_lasting(uint64_t duration)
{
    return (struct hpu_span){.duration = duration,
                             .self = duration,
                             .step = HPU_SPAN_NO_STEP,
                             .epoch = HPU_SPAN_NO_STEP};
}

static inline bool hpu_text_starts(struct hpu_text text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}
