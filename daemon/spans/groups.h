/* Statistics of spans by name, type, category, track, rank, device and role. Any coarser grouping
 * is a merge of these. At a bound the name is given up first, since it is what varies most: the
 * other keys stay exact until the reserve is used up too. All zeros is an empty set. */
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

/* The first four are texts. The rest are numbers, whose keys are HPU_FIRST_NUMBER plus the number.
 */
enum hpu_span_key {
    HPU_KEY_NAME,
    HPU_KEY_TYPE,
    HPU_KEY_CATEGORY,
    HPU_KEY_TRACK,
    HPU_KEY_RANK,
    HPU_KEY_DEVICE,
    HPU_KEY_STEP, /* Lifetime statistics do not keep steps apart. */
    HPU_SPAN_KEYS,
};

#define HPU_TEXT_KEYS HPU_KEY_RANK
#define HPU_FIRST_NUMBER (HPU_POOLED_NAME + 1)
#define HPU_LIFETIME_KEYS ((1U << HPU_KEY_STEP) - 1) /* A bit for each. */

static inline uint32_t hpu_key_of_site(uint32_t field)
{
    return field ? field - 1 + HPU_FIRST_NUMBER : HPU_NO_NAME;
}

/* HPU_NONE if there is none, or it was pooled. */
static inline uint64_t hpu_key_number(uint32_t key)
{
    return key < HPU_FIRST_NUMBER ? HPU_NONE : key - HPU_FIRST_NUMBER;
}

struct hpu_span_group {
    uint32_t keys[HPU_SPAN_KEYS];
    uint8_t role;
    uint32_t depths; /* A bit for each that occurs; the highest is for any deeper too. */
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

/* For a key that is a text. */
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
/* The same for one span, with only the keys that have a bit in `wanted`. */
void hpu_span_groups_add_by(struct hpu_span_groups *groups, struct hpu_writer_texts *writer_texts,
                            const struct hpu_span *span, unsigned wanted);
void hpu_span_groups_fini(struct hpu_span_groups *groups);

/* For reading them back: a new, empty group. `detail` may be NULL. */
struct hpu_span_group *hpu_span_groups_append(struct hpu_span_groups *groups,
                                              const uint32_t keys[HPU_SPAN_KEYS], uint8_t role,
                                              const char *detail);
