#include "clients/lib/catalog.h"

#include <errno.h>

#define NAME_LIMIT 60000
#define ENTRY_LIMIT 65536
#define NAME_BYTES (3 * HPU_MIB)
#define ENTRY_BYTES (4 * HPU_MIB)
#define SLOTS ((size_t)2 * ENTRY_LIMIT)

bool hpu_catalog_init(struct hpu_catalog *catalog, struct hputrace *writer)
{
    *catalog = (struct hpu_catalog){writer, calloc(SLOTS, sizeof *catalog->slots)};
    pthread_mutex_init(&catalog->lock, NULL);
    return catalog->slots != NULL;
}

void hpu_catalog_fini(struct hpu_catalog *catalog)
{
    for (size_t i = 0; catalog->count > 0 && i < SLOTS; i++)
        free(catalog->slots[i]);
    free(catalog->slots);
    pthread_mutex_destroy(&catalog->lock);
}

static size_t hash_of(const char *text)
{
    uint64_t hash = 0;

    while (*text)
        hash = (hash ^ (uint8_t)*text++) * UINT64_C(0x9e3779b97f4a7c15);
    return hash >> 40;
}

/* Goes on from `*at`, and leaves it at the text's slot, or at the free one where it would be. */
static struct hpu_entry *find(const struct hpu_catalog *catalog, const char *text, size_t *at)
{
    for (;; ++*at) {
        struct hpu_entry *entry =
            atomic_load_explicit(&catalog->slots[ *at %= SLOTS], memory_order_acquire);

        if (!entry || strcmp(entry->text, text) == 0)
            return entry;
    }
}

static struct hpu_entry *add(struct hpu_catalog *catalog, const char *text, size_t at)
{
    size_t size = strlen(text) + 1;
    struct hpu_entry *entry = malloc(sizeof *entry + size);

    if (!entry)
        return NULL;
    entry->id = (uint32_t)++catalog->count;
    catalog->bytes += size;
    memcpy(entry->text, text, size);
    hpu_writer_mark(catalog->writer,
                    &(struct hpu_mark){HPU_MARK_NAME, hpu_text_of(text), .id = entry->id});
    atomic_store_explicit(&catalog->slots[at], entry, memory_order_release);
    return entry;
}

static bool has_room(const struct hpu_catalog *catalog, const char *text, bool is_name)
{
    return catalog->count < (is_name ? NAME_LIMIT : ENTRY_LIMIT) &&
           catalog->bytes + strlen(text) < (is_name ? NAME_BYTES : ENTRY_BYTES);
}

const struct hpu_entry *hpu_catalog_entry(struct hpu_catalog *catalog, const char *text,
                                          bool is_name)
{
    size_t at = hash_of(text);
    const struct hpu_entry *entry = find(catalog, text, &at);

    if (entry)
        return entry;

    int hosts_errno = errno;
    pthread_mutex_lock(&catalog->lock);
    if (!(entry = find(catalog, text, &at)) && has_room(catalog, text, is_name))
        entry = add(catalog, text, at);
    pthread_mutex_unlock(&catalog->lock);
    errno = hosts_errno;
    return entry;
}
