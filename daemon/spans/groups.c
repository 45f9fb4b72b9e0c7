#include "daemon/spans/groups.h"

HPU_INLINE uint32_t hash_of(const uint32_t keys[HPU_SPAN_KEYS], uint8_t role)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it misses the cast. */
    return hpu_hash_pair((uint64_t)keys[0] << 32 | keys[1],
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
            group->keys[3] == keys[3] && group->role == role)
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
        keys[HPU_KEY_TYPE] = keys[HPU_KEY_CATEGORY] = keys[HPU_KEY_TRACK] = HPU_POOLED_NAME;
        pool = find(groups, keys, span->role);
    }
    return pool ? pool : hpu_span_groups_append(groups, keys, span->role, NULL);
}

void hpu_span_groups_add(struct hpu_span_groups *groups, struct hpu_writer_texts *writer_texts,
                         const void *spans, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t keys[HPU_SPAN_KEYS];
        struct hpu_span span;

        memcpy(&span, (const uint8_t *)spans + i * sizeof span, sizeof span);
        keys[HPU_KEY_TYPE] = name_of(groups, writer_texts, span.type, true);
        keys[HPU_KEY_CATEGORY] = name_of(groups, writer_texts, span.category, true);
        keys[HPU_KEY_TRACK] = name_of(groups, writer_texts, span.track, true);
        keys[HPU_KEY_NAME] = name_of(groups, writer_texts, span.name, false);

        struct hpu_span_group *group = find(groups, keys, span.role);
        if (HPU_UNLIKELY(!group))
            group = admit(groups, writer_texts, keys, &span);
        group->self = hpu_add_times(group->self, HPU_MIN(span.self, span.duration));
        hpu_sparse_histogram_add(&group->durations, span.duration, &groups->spent);
    }
}

void hpu_span_groups_fini(struct hpu_span_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        hpu_sparse_histogram_fini(&groups->all[i].durations);
        free(groups->all[i].detail);
    }
    free(groups->all);
    hpu_hash_index_fini(&groups->index);
    hpu_text_table_fini(&groups->names);
    *groups = (struct hpu_span_groups){0};
}
