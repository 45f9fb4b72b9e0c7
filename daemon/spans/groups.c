#include "daemon/spans/groups.h"

#define BATCH_SPANS 32

HPU_INLINE uint32_t hash_of(const uint32_t keys[HPU_SPAN_KEYS], uint8_t role)
{
    const uint64_t numbers = keys[HPU_KEY_RANK] * UINT64_C(0x9e3779b97f4a7c15) +
                             ((uint64_t)keys[HPU_KEY_DEVICE] << 48) +
                             ((uint64_t)keys[HPU_KEY_STEP] << 16);

    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misses the cast. */
    return hpu_hash_pair(((uint64_t)keys[0] << 32 | keys[1]) + numbers,
                         (uint64_t)role << 56 | (uint64_t)keys[2] << 28 | keys[3]);
}

HPU_INLINE struct hpu_span_group *find(const struct hpu_span_groups *groups,
                                       const uint32_t keys[HPU_SPAN_KEYS], uint8_t role)
{
    uint32_t hash = hash_of(keys, role), probes = 0;

    for (uint32_t item;
         (item = hpu_hash_index_next(&groups->index, hash, &probes)) != HPU_NO_ITEM;) {
        struct hpu_span_group *group = &groups->all[item];

        if (group->keys[0] == keys[0] && group->keys[1] == keys[1] && group->keys[2] == keys[2] &&
            group->keys[3] == keys[3] && group->keys[4] == keys[4] && group->keys[5] == keys[5] &&
            group->keys[6] == keys[6] && group->role == role)
            return group;
    }
    return NULL;
}

struct hpu_span_group *hpu_span_groups_append(struct hpu_span_groups *groups,
                                              const uint32_t keys[HPU_SPAN_KEYS], uint8_t role,
                                              const char *detail)
{
    hpu_hash_index_add(&groups->index, hash_of(keys, role), (uint32_t)groups->count);
    groups->all = hpu_grow(groups->all, &groups->capacity, groups->count + 1, sizeof *groups->all);

    struct hpu_span_group *group = &groups->all[groups->count++];
    *group = (struct hpu_span_group){.role = role};
    memcpy(group->keys, keys, sizeof group->keys);
    if (detail && groups->detail_bytes + strlen(detail) <= HPU_SPAN_DETAIL_BYTES) {
        group->detail = hpu_strdup(detail);
        groups->detail_bytes += strlen(detail);
    }
    return group;
}

static bool has_room(const struct hpu_text_table *names, size_t size, bool use_reserve)
{
    size_t bytes = names->texts.size - names->count + size; /* Without the terminators. */

    if (use_reserve)
        return names->count < HPU_WITH_RESERVE(HPU_SPAN_NAME_LIMIT) &&
               bytes <= HPU_WITH_RESERVE(HPU_SPAN_NAME_BYTES);
    return names->count < HPU_SPAN_NAME_LIMIT && bytes <= HPU_SPAN_NAME_BYTES;
}

uint32_t hpu_span_groups_key(struct hpu_span_groups *groups, const char *name, bool use_reserve)
{
    struct hpu_text text = hpu_text_of(name);
    uint32_t id = hpu_text_table_find(&groups->names, text);

    /* A writer with bounds of its own may have pooled some already. */
    if (!id && has_room(&groups->names, text.size, use_reserve) &&
        !hpu_text_is(text, HPU_POOLED_TEXT))
        id = hpu_text_table_add(&groups->names, text);
    return HPU_POOLED_NAME + id;
}

static uint32_t intern(struct hpu_span_groups *groups, struct hpu_writer_texts *writer_texts,
                       uint32_t id, bool use_reserve)
{
    struct hpu_writer_text *known = hpu_writer_texts_find(writer_texts, id);

    if (!known)
        return id ? HPU_POOLED_NAME : HPU_NO_NAME;

    uint32_t name = hpu_span_groups_key(groups, known->text, use_reserve);
    /* What is refused as a name may yet be let in as a type. */
    known->memo = name == HPU_POOLED_NAME ? 0 : name;
    return name;
}

HPU_INLINE uint32_t name_of(struct hpu_span_groups *groups, struct hpu_writer_texts *writer_texts,
                            uint32_t id, bool use_reserve)
{
    uint32_t memo = id < writer_texts->count ? writer_texts->by_id[id].memo : 0;

    return HPU_LIKELY(memo || !id) ? memo : intern(groups, writer_texts, id, use_reserve);
}

/* A group for keys that have none: a new one, or a pool. */
static struct hpu_span_group *admit(struct hpu_span_groups *groups,
                                    const struct hpu_writer_texts *writer_texts,
                                    uint32_t keys[HPU_SPAN_KEYS], const struct hpu_span *span)
{
    const struct hpu_writer_text *detail = hpu_writer_texts_find(writer_texts, span->detail);
    struct hpu_span_group *pool;

    if (groups->count < HPU_SPAN_GROUP_LIMIT && keys[HPU_KEY_NAME] != HPU_POOLED_NAME)
        return hpu_span_groups_append(groups, keys, span->role, detail ? detail->text : NULL);
    keys[HPU_KEY_NAME] = HPU_POOLED_NAME;
    if (!(pool = find(groups, keys, span->role)) &&
        groups->count >= HPU_WITH_RESERVE(HPU_SPAN_GROUP_LIMIT)) {
        for (enum hpu_span_key key = 0; key < HPU_SPAN_KEYS; key++)
            keys[key] = HPU_POOLED_NAME;
        pool = find(groups, keys, span->role);
    }
    return pool ? pool : hpu_span_groups_append(groups, keys, span->role, NULL);
}

HPU_INLINE struct hpu_span_group *group_of(struct hpu_span_groups *groups,
                                           struct hpu_writer_texts *writer_texts,
                                           const struct hpu_span *span, unsigned wanted)
{
    const struct hpu_site site = hpu_writer_texts_site(writer_texts, span->track);
    uint32_t keys[HPU_SPAN_KEYS] = {0};

    if (wanted & 1U << HPU_KEY_TYPE)
        keys[HPU_KEY_TYPE] = name_of(groups, writer_texts, span->type, true);
    if (wanted & 1U << HPU_KEY_CATEGORY)
        keys[HPU_KEY_CATEGORY] = name_of(groups, writer_texts, span->category, true);
    if (wanted & 1U << HPU_KEY_TRACK)
        keys[HPU_KEY_TRACK] = name_of(groups, writer_texts, span->track, true);
    if (wanted & 1U << HPU_KEY_NAME)
        keys[HPU_KEY_NAME] = name_of(groups, writer_texts, span->name, false);
    if (wanted & 1U << HPU_KEY_RANK)
        keys[HPU_KEY_RANK] = hpu_key_of_site(site.rank);
    if (wanted & 1U << HPU_KEY_DEVICE)
        keys[HPU_KEY_DEVICE] = hpu_key_of_site(site.device);
    if (wanted & 1U << HPU_KEY_STEP && span->step <= UINT32_MAX - HPU_FIRST_NUMBER)
        keys[HPU_KEY_STEP] = span->step + HPU_FIRST_NUMBER;

    struct hpu_span_group *group = find(groups, keys, span->role);
    return HPU_LIKELY(group) ? group : admit(groups, writer_texts, keys, span);
}

HPU_INLINE void add(struct hpu_span_groups *groups, struct hpu_span_group *group,
                    const struct hpu_span *span)
{
    group->depths |= UINT32_C(1) << HPU_MIN(span->depth, 31);
    group->self = hpu_add_times(group->self, HPU_MIN(span->self, span->duration));
    hpu_sparse_histogram_add(&group->durations, span->duration, &groups->spent);
}

/* The buckets are too many for the cache, so those of a batch are fetched side by side. */
void hpu_span_groups_add(struct hpu_span_groups *groups, struct hpu_writer_texts *writer_texts,
                         const void *spans, size_t count)
{
    for (size_t first = 0; first < count; first += BATCH_SPANS) {
        const size_t length = HPU_MIN(count - first, BATCH_SPANS);
        struct hpu_span batch[BATCH_SPANS];
        ptrdiff_t places[BATCH_SPANS]; /* A new group moves the others. */

        memcpy(batch, (const uint8_t *)spans + first * sizeof *batch, length * sizeof *batch);
        for (size_t i = 0; i < length; i++) {
            const struct hpu_span_group *group =
                group_of(groups, writer_texts, &batch[i], HPU_LIFETIME_KEYS);

            places[i] = group - groups->all;
            hpu_sparse_histogram_expect(&group->durations, batch[i].duration);
        }
        for (size_t i = 0; i < length; i++)
            add(groups, &groups->all[places[i]], &batch[i]);
    }
}

void hpu_span_groups_add_by(struct hpu_span_groups *groups, struct hpu_writer_texts *writer_texts,
                            const struct hpu_span *span, unsigned wanted)
{
    add(groups, group_of(groups, writer_texts, span, wanted), span);
}

void hpu_span_groups_fini(struct hpu_span_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        hpu_sparse_histogram_fini(&groups->all[i].durations);
        hpu_free(groups->all[i].detail);
    }
    hpu_free(groups->all);
    hpu_hash_index_fini(&groups->index);
    hpu_text_table_fini(&groups->names);
    *groups = (struct hpu_span_groups){0};
}
