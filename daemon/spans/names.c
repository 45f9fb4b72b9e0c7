#include "daemon/spans/names.h"

#include <xxhash.h>

static bool has_room(const struct hpu_names *names, size_t size, bool use_reserve)
{
    if (use_reserve)
        return names->count < HPU_WITH_RESERVE(HPU_SPAN_NAME_LIMIT) &&
               names->bytes + size <= HPU_WITH_RESERVE(HPU_SPAN_NAME_BYTES);
    return names->count < HPU_SPAN_NAME_LIMIT && names->bytes + size <= HPU_SPAN_NAME_BYTES;
}

uint32_t hpu_names_intern(struct hpu_names *names, const char *text, bool use_reserve)
{
    size_t size = strlen(text);
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(text, size, (uintptr_t)hpu_index_seed);
    uint32_t item, probes = 0;

    while ((item = hpu_index_next(&names->index, hash, &probes)) != HPU_NO_ITEM)
        if (strcmp(names->texts[item], text) == 0)
            return HPU_FIRST_NAME + item;
    /* A writer with bounds of its own may have pooled some already. */
    if (!has_room(names, size, use_reserve) || strcmp(text, HPU_POOLED_TEXT) == 0)
        return HPU_POOLED_NAME;

    item = (uint32_t)names->count++;
    names->texts = hpu_grow(names->texts, &names->capacity, names->count, sizeof *names->texts);
    names->texts[item] = hpu_strdup(text);
    names->bytes += size;
    hpu_index_add(&names->index, hash, item);
    return HPU_FIRST_NAME + item;
}

void hpu_names_fini(struct hpu_names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->texts[i]);
    free(names->texts);
    hpu_index_fini(&names->index);
    *names = (struct hpu_names){0};
}
