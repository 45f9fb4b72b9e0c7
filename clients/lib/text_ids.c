#include "clients/lib/text_ids.h"

#include <errno.h>

#define NAME_LIMIT 60000
#define ENTRY_LIMIT 65536
#define NAME_BYTES (3 * HPU_MIB)
#define ENTRY_BYTES (4 * HPU_MIB)
#define SLOTS ((size_t)2 * ENTRY_LIMIT)

bool hpu_text_ids_init(struct hpu_text_ids *ids, struct hputrace *writer)
{
    *ids = (struct hpu_text_ids){.writer = writer, .slots = calloc(SLOTS, sizeof *ids->slots)};
    pthread_mutex_init(&ids->lock, NULL);
    return ids->slots != NULL;
}

void hpu_text_ids_fini(struct hpu_text_ids *ids)
{
    for (size_t i = 0; ids->count > 0 && i < SLOTS; i++)
        hpu_free(ids->slots[i]);
    hpu_free(ids->slots);
    pthread_mutex_destroy(&ids->lock);
}

static size_t hash_of(const char *text)
{
    uint64_t hash = 0;

    while (*text)
        hash = (hash ^ (uint8_t)*text++) * UINT64_C(0x9e3779b97f4a7c15);
    return hash >> 40;
}

/* Goes on from `*at`, and leaves it at the text's slot, or at the free one where it would be. */
static struct hpu_text_with_id *find(const struct hpu_text_ids *ids, const char *text, size_t *at)
{
    for (;; ++*at) {
        struct hpu_text_with_id *entry =
            atomic_load_explicit(&ids->slots[ *at %= SLOTS], memory_order_acquire);

        if (!entry || strcmp(entry->text, text) == 0)
            return entry;
    }
}

static struct hpu_text_with_id *add(struct hpu_text_ids *ids, const char *text, size_t at)
{
    size_t size = strlen(text) + 1;
    struct hpu_text_with_id *entry = malloc(sizeof *entry + size);
    const struct hpu_mark name = {
        .kind = HPU_MARK_NAME, .text = hpu_text_of(text), .id = (uint32_t)ids->count + 1};

    if (!entry || hpu_writer_mark(ids->writer, &name) == HPU_WRITER_NO_MEMORY) {
        hpu_free(entry);
        return NULL;
    }
    entry->id = (uint32_t)name.id;
    memcpy(entry->text, text, size);
    ids->count++;
    ids->bytes += size;
    atomic_store_explicit(&ids->slots[at], entry, memory_order_release);
    return entry;
}

static bool has_room(const struct hpu_text_ids *ids, const char *text, bool is_name)
{
    return ids->count < (is_name ? NAME_LIMIT : ENTRY_LIMIT) &&
           ids->bytes + strlen(text) < (is_name ? NAME_BYTES : ENTRY_BYTES);
}

const struct hpu_text_with_id *hpu_text_ids_get(struct hpu_text_ids *ids, const char *text,
                                                bool is_name)
{
    size_t at = hash_of(text);
    const struct hpu_text_with_id *entry = find(ids, text, &at);

    if (entry)
        return entry;

    int hosts_errno = errno;
    pthread_mutex_lock(&ids->lock);
    if (!(entry = find(ids, text, &at)) && has_room(ids, text, is_name))
        entry = add(ids, text, at);
    pthread_mutex_unlock(&ids->lock);
    errno = hosts_errno;
    return entry;
}
