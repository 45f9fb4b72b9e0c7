/* Statistics of spans by name, type, category, track and role. Any coarser grouping is a merge of
 * these. At a bound the name is given up first, since it is what varies most: the other keys stay
 * exact until the reserve is used up too. All zeros is an empty set. */
#pragma once

#include "base/text_table.h"
#include "daemon/spans/sparse_histogram.h"
#include "daemon/spans/writer_texts.h"
#include "proto/span.h"

#define HPU_SPAN_GROUP_LIMIT 65536
#define HPU_SPAN_DETAIL_BYTES (2 * HPU_MIB)
#define HPU_SPAN_NAME_LIMIT 65536
#define HPU_SPAN_NAME_BYTES (4 * HPU_MIB)
/* Past a limit, a sixteenth more is left for types, categories and tracks. */
#define HPU_WITH_RESERVE(limit) ((limit) + (limit) / 16)

/* A key outlasts the writer's ids. It is one of these, or HPU_POOLED_NAME plus an id in `names`. */
enum { HPU_NO_NAME, HPU_POOLED_NAME };

enum hpu_span_key { HPU_KEY_NAME, HPU_KEY_TYPE, HPU_KEY_CATEGORY, HPU_KEY_TRACK, HPU_SPAN_KEYS };

struct hpu_span_group {
    uint32_t keys[HPU_SPAN_KEYS];
    uint8_t role;
    uint64_t self;
    struct hpu_sparse_histogram durations;
    char *detail; /* Owned: its first span's. NULL if there was none, or no room. */
};

struct hpu_span_groups {
    struct hpu_text_table names;
    struct hpu_span_group *all; /* In order of appearance. */
    size_t count, capacity;
    struct hpu_hash_index index;
    size_t spent, detail_bytes;
};

static inline uint32_t hpu_span_id(const struct hpu_span *span, enum hpu_span_key key)
{
    return (const uint32_t[]){span->name, span->type, span->category, span->track}[key];
}

/* HPU_POOLED_NAME if the text is new and there is no room. */
uint32_t hpu_span_groups_key(struct hpu_span_groups *groups, const char *name, bool use_reserve);

/* NULL for HPU_NO_NAME. Valid until the next new key. */
static inline const char *hpu_span_groups_text(const struct hpu_span_groups *groups, uint32_t key)
{
    if (key <= HPU_POOLED_NAME)
        return key == HPU_POOLED_NAME ? HPU_POOLED_TEXT : NULL;
    return hpu_text_table_text(&groups->names, key - HPU_POOLED_NAME).data;
}

/* `spans` need not be aligned. Uses the memos of the writer's texts. */
void hpu_span_groups_add(struct hpu_span_groups *groups, struct hpu_writer_texts *writer_texts,
                         const void *spans, size_t count);
void hpu_span_groups_fini(struct hpu_span_groups *groups);

/* For reading them back: a new, empty group. `detail` may be NULL. */
struct hpu_span_group *hpu_span_groups_append(struct hpu_span_groups *groups,
                                              const uint32_t keys[HPU_SPAN_KEYS], uint8_t role,
                                              const char *detail);
