/* Fills the empty tables and indexes of an SQLite file by writing their pages, as "Database File
 * Format" at sqlite.org describes them. No connection may be in a transaction meanwhile. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "proto/table.h"

#define HPU_BTREE_DEPTH_LIMIT 20 /* SQLite's own. */
#define HPU_VARINT_SIZE 9

/* The file, to which pages are added in order. */
struct hpu_pages {
    int fd; /* Borrowed. */
    bool will_sync;
    uint8_t header[100];
    uint32_t page_size;
    uint32_t count;     /* With those that are waiting. */
    uint32_t lock_page; /* The one at 1 GiB, which SQLite leaves unused. */
    struct hpu_buf waiting;
    int failure; /* The errno of the first write that failed; later ones are dropped. */
};

/* Grows at its right edge, so it holds only the last page of each level. */
struct hpu_btree {
    struct hpu_pages *pages;
    uint32_t root;
    bool is_index;
    uint64_t rows; /* Of a table; also its last rowid. */
    struct hpu_buf record;
    size_t depth;
    struct hpu_btree_level {
        uint8_t *page;
        uint32_t cells;
        uint32_t content;   /* Where the last cell starts. Cells fill a page from its end. */
        uint32_t last_size; /* Of that cell. */
    } levels[HPU_BTREE_DEPTH_LIMIT];
};

int hpu_pages_open(struct hpu_pages *pages, int fd, bool will_sync, struct hpu_error *err);
/* Fails if any write has. */
int hpu_pages_check(const struct hpu_pages *pages, struct hpu_error *err);
/* Writes the rest and the file's header, by which open connections notice the change. */
int hpu_pages_close(struct hpu_pages *pages, struct hpu_error *err);

/* `root` is the tree's `rootpage` in sqlite_master. */
void hpu_btree_open(struct hpu_btree *tree, struct hpu_pages *pages, uint32_t root, bool is_index);
/* Stores the cells as they are, whatever their columns' types. An index
 * takes its key and then the rowid, in order, and no text longer than hpu_btree_key_limit. */
void hpu_btree_add(struct hpu_btree *tree, const struct hpu_value *cells, size_t count);
void hpu_btree_close(struct hpu_btree *tree);

/* An index's entry would spill onto further pages from a little under a quarter of a page. */
static inline size_t hpu_btree_key_limit(const struct hpu_pages *pages)
{
    return pages->page_size / 8;
}

/* SQLite's: seven bits a byte, the highest first, but all eight of a ninth. Returns its end. */
static inline uint8_t *hpu_varint_put(uint8_t *out, uint64_t value)
{
    const bool ninth = value >> 56;

    if (HPU_LIKELY(value < 0x80)) {
        *out = (uint8_t)value;
        return out + 1;
    }
    for (int shift = ninth ? 57 : (63 - __builtin_clzll(value)) / 7 * 7; shift > 1; shift -= 7)
        *out++ = (uint8_t)(value >> shift | 0x80);
    *out = (uint8_t)(ninth ? value : value & 0x7f);
    return out + 1;
}

static inline uint64_t hpu_varint_take(const uint8_t **at)
{
    uint64_t value = 0;

    for (int i = 1; i < HPU_VARINT_SIZE; i++) {
        const uint8_t byte = *(*at)++;

        value = value << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return value;
    }
    return value << 8 | *(*at)++;
}
