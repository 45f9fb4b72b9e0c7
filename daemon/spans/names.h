/* A stream's own numbers for texts, which outlast the writer's ids. All zeros is an empty set. */
#pragma once

#include "daemon/spans/index.h"
#include "daemon/spans/writer_texts.h"

#define HPU_SPAN_NAME_LIMIT 65536
#define HPU_SPAN_NAME_BYTES (4 * HPU_MIB)
/* Past those, a sixteenth more is left for types, categories and tracks. */
#define HPU_WITH_RESERVE(limit) ((limit) + (limit) / 16)

enum { HPU_NO_NAME, HPU_POOLED_NAME, HPU_FIRST_NAME };

struct hpu_names {
    char **texts; /* From HPU_FIRST_NAME on. */
    size_t count, capacity, bytes;
    struct hpu_index index;
};

/* HPU_POOLED_NAME if the text is new and there is no room. */
uint32_t hpu_names_intern(struct hpu_names *names, const char *text, bool use_reserve);
void hpu_names_fini(struct hpu_names *names);

/* NULL for HPU_NO_NAME. */
static inline const char *hpu_names_text(const struct hpu_names *names, uint32_t name)
{
    if (name < HPU_FIRST_NAME)
        return name == HPU_POOLED_NAME ? HPU_POOLED_TEXT : NULL;
    return names->texts[name - HPU_FIRST_NAME];
}
