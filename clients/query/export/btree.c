/* A page is a header, the offsets of its cells in order, a gap, and the cells:
 *
 *                 leaf                                 interior
 *     table       size, rowid, record, [overflow]      child, the child's last rowid
 *     index       size, record                         child, size, record
 *
 * A full page is written, and a cell that names it goes to the level above. Only a table's leaves
 * keep all their cells: other pages give their last one up to that level. So no page is ever empty.
 * Closing writes the last page of each level as the rightmost child of the next, and the top one
 * over the empty root. */
#include "clients/query/export/btree.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define WRITE_SIZE (256 * HPU_KIB)
#define WRITEBACK_SIZE (8 * HPU_MIB)
#define LOCK_OFFSET (1024 * HPU_MIB)
#define PAGE_LIMIT (UINT32_MAX - 2)

enum { FILE_PAGE_SIZE = 16, FILE_CHANGES = 24, FILE_PAGE_COUNT = 28, FILE_COUNTED_AT = 92 };
enum { PAGE_CELLS = 3, PAGE_CONTENT = 5, PAGE_RIGHT_CHILD = 8 };
enum { LEAF_HEADER_SIZE = 8, INTERIOR_HEADER_SIZE = 12, OFFSET_SIZE = 2, CHILD_SIZE = 4 };
enum { KIND_INDEX = 2, KIND_TABLE = 5, KIND_LEAF = 8 };
enum { SERIAL_NULL, SERIAL_REAL = 7, SERIAL_0, SERIAL_TEXT = 13 };

/* Room for the types of a record, so that they can be put before values already written. */
#define TYPES_SIZE ((size_t)(HPU_COLUMN_LIMIT + 1) * HPU_VARINT_SIZE)

static void put_16(uint8_t *out, uint32_t value)
{
    memcpy(out, &(uint16_t){__builtin_bswap16((uint16_t)value)}, sizeof(uint16_t));
}

static void put_32(uint8_t *out, uint32_t value)
{
    memcpy(out, &(uint32_t){__builtin_bswap32(value)}, sizeof value);
}

static uint32_t get_32(const uint8_t *bytes)
{
    uint32_t value;

    memcpy(&value, bytes, sizeof value);
    return __builtin_bswap32(value);
}

static void write_at(struct hpu_pages *pages, const uint8_t *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size && !pages->failure;) {
        const ssize_t wrote = pwrite(pages->fd, bytes + done, size - done, (off_t)(offset + done));

        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EINTR)
            pages->failure = errno;
    }
}

static void write_waiting(struct hpu_pages *pages)
{
    const uint64_t end = (uint64_t)pages->count * pages->page_size;
    const uint64_t start = end - pages->waiting.size;

    write_at(pages, pages->waiting.data, pages->waiting.size, start);
    pages->waiting.size = 0;
    /* The disk works meanwhile, and little is left for the sync at the end. */
    if (pages->will_sync && start / WRITEBACK_SIZE != end / WRITEBACK_SIZE)
        sync_file_range(pages->fd, 0, (off_t)end, SYNC_FILE_RANGE_WRITE);
}

static uint32_t next_page(const struct hpu_pages *pages)
{
    return pages->count + 1 + (pages->count + 1 == pages->lock_page);
}

/* Returns the page that next_page named, zeroed, and valid until the next call. */
static uint8_t *add_page(struct hpu_pages *pages)
{
    if (pages->waiting.size >= WRITE_SIZE)
        write_waiting(pages);
    if (pages->count >= PAGE_LIMIT)
        pages->failure = EFBIG;

    const uint32_t added = next_page(pages) - pages->count;
    const size_t size = (size_t)added * pages->page_size;

    memset(hpu_buf_reserve(&pages->waiting, size), 0, size);
    pages->waiting.size += size;
    pages->count += added;
    return pages->waiting.data + pages->waiting.size - pages->page_size;
}

int hpu_pages_open(struct hpu_pages *pages, int fd, bool will_sync, struct hpu_error *err)
{
    *pages = (struct hpu_pages){.fd = fd, .will_sync = will_sync};
    if (pread(fd, pages->header, sizeof pages->header, 0) != sizeof pages->header)
        return hpu_fail(err, "cannot read the database back");

    const uint32_t stated = get_32(pages->header + FILE_PAGE_SIZE) >> 16;
    pages->page_size = stated == 1 ? 1 << 16 : stated;
    pages->count = get_32(pages->header + FILE_PAGE_COUNT);
    pages->lock_page = (uint32_t)(LOCK_OFFSET / pages->page_size + 1);
    return 0;
}

int hpu_pages_check(const struct hpu_pages *pages, struct hpu_error *err)
{
    if (!pages->failure)
        return 0;
    errno = pages->failure;
    return hpu_fail_errno(err, "cannot write the database");
}

int hpu_pages_close(struct hpu_pages *pages, struct hpu_error *err)
{
    const uint32_t changes = get_32(pages->header + FILE_CHANGES) + 1;

    write_waiting(pages);
    put_32(pages->header + FILE_CHANGES, changes);
    put_32(pages->header + FILE_COUNTED_AT, changes);
    put_32(pages->header + FILE_PAGE_COUNT, pages->count);
    write_at(pages, pages->header, sizeof pages->header, 0);
    hpu_buf_fini(&pages->waiting);
    return hpu_pages_check(pages, err);
}

static void add_level(struct hpu_btree *tree)
{
    const uint32_t size = tree->pages->page_size;

    tree->levels[tree->depth++] =
        (struct hpu_btree_level){.page = hpu_alloc(size, 1), .content = size};
}

void hpu_btree_open(struct hpu_btree *tree, struct hpu_pages *pages, uint32_t root, bool is_index)
{
    *tree = (struct hpu_btree){.pages = pages, .root = root, .is_index = is_index};
    add_level(tree);
}

/* Where the offsets of the level's cells end. */
static size_t gap_start(const struct hpu_btree *tree, size_t height)
{
    return (size_t)tree->levels[height].cells * OFFSET_SIZE +
           (height ? INTERIOR_HEADER_SIZE : LEAF_HEADER_SIZE);
}

/* Copies the level's page into `out`, which is zeroed. */
static void seal(const struct hpu_btree *tree, size_t height, uint32_t right_child, uint8_t *out)
{
    const struct hpu_btree_level *level = &tree->levels[height];

    memcpy(out, level->page, gap_start(tree, height));
    memcpy(out + level->content, level->page + level->content,
           tree->pages->page_size - level->content);
    out[0] = (tree->is_index ? KIND_INDEX : KIND_TABLE) | (height ? 0 : KIND_LEAF);
    put_16(out + PAGE_CELLS, level->cells);
    put_16(out + PAGE_CONTENT, level->content);
    if (height)
        put_32(out + PAGE_RIGHT_CHILD, right_child);
}

static uint32_t write_level(struct hpu_btree *tree, size_t height, uint32_t right_child)
{
    seal(tree, height, right_child, add_page(tree->pages));
    return tree->pages->count;
}

static void turn_page(struct hpu_btree *tree, size_t height);

/* Returns the place for a cell of this size. */
HPU_INLINE uint8_t *add_cell(struct hpu_btree *tree, size_t height, size_t size)
{
    struct hpu_btree_level *level = &tree->levels[height];

    if (HPU_UNLIKELY(gap_start(tree, height) + OFFSET_SIZE + size > level->content))
        turn_page(tree, height);
    level->last_size = (uint32_t)size;
    level->content -= level->last_size;
    put_16(level->page + gap_start(tree, height), level->content);
    level->cells++;
    return level->page + level->content;
}

static void turn_page(struct hpu_btree *tree, size_t height)
{
    struct hpu_btree_level *level = &tree->levels[height];
    uint8_t rowid[HPU_VARINT_SIZE];
    const uint8_t *key = level->page + level->content;
    size_t size = level->last_size;
    uint32_t right_child = 0;

    if (height == 0 && !tree->is_index) {
        key = rowid;
        size = (size_t)(hpu_varint_put(rowid, tree->rows) - rowid);
    } else {
        level->cells--;
        level->content += level->last_size;
    }
    if (height > 0) {
        right_child = get_32(key);
        key += CHILD_SIZE;
        size -= CHILD_SIZE;
    }
    if (height + 1 == tree->depth)
        add_level(tree);

    const uint32_t child = write_level(tree, height, right_child);
    uint8_t *cell = add_cell(tree, height + 1, CHILD_SIZE + size);

    put_32(cell, child);
    memcpy(cell + CHILD_SIZE, key, size);
    level->cells = 0;
    level->content = tree->pages->page_size;
}

/* Writes 8 bytes, of which it keeps as few as will do. Returns the serial type. */
HPU_INLINE unsigned put_integer(uint8_t **out, int64_t value)
{
    static const uint8_t types[] = {1, 2, 3, 4, 5, 5, 6, 6}, sizes[] = {1, 2, 3, 4, 6, 6, 8, 8};
    const int last_byte = (63 - __builtin_clrsbll(value)) / 8;
    const uint64_t bytes = __builtin_bswap64((uint64_t)value << (64 - 8 * sizes[last_byte]));

    if (value == 0 || value == 1)
        return SERIAL_0 + (unsigned)value;
    memcpy(*out, &bytes, sizeof bytes);
    *out += sizes[last_byte];
    return types[last_byte];
}

HPU_INLINE uint64_t put_value(uint8_t **out, const struct hpu_value *cell)
{
    if (cell->kind == HPU_NEGATIVE || (cell->kind == HPU_UINT && cell->uint <= INT64_MAX))
        return put_integer(out, cell->negative);
    if (cell->kind == HPU_NULL)
        return SERIAL_NULL;
    if (cell->kind == HPU_TEXT) {
        *out = mempcpy(*out, cell->text.data, cell->text.size);
        return SERIAL_TEXT + 2 * cell->text.size;
    }
    if (cell->kind == HPU_BOOL)
        return put_integer(out, cell->boolean);

    const uint64_t bytes = __builtin_bswap64(hpu_real(hpu_value_number(cell)).uint);
    *out = mempcpy(*out, &bytes, sizeof bytes);
    return SERIAL_REAL;
}

/* Of a number below 2^56. */
HPU_INLINE size_t varint_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

HPU_INLINE uint8_t *prepend_varint(uint8_t *start, uint64_t value)
{
    start -= HPU_LIKELY(value < 0x80) ? 1 : varint_size(value);
    hpu_varint_put(start, value);
    return start;
}

/* A record is the size of its header, a serial type for each value, and the values. The header is
 * written last and backwards, so that nothing has to move. */
static struct hpu_text make_record(struct hpu_buf *room, const struct hpu_value *cells,
                                   size_t count)
{
    uint64_t types[HPU_COLUMN_LIMIT];
    size_t most = TYPES_SIZE;

    for (size_t i = 0; i < count; i++)
        most += cells[i].kind == HPU_TEXT ? cells[i].text.size : sizeof(uint64_t);

    uint8_t *const values = hpu_buf_reserve(room, most) + TYPES_SIZE;
    uint8_t *start = values, *end = values;

    for (size_t i = 0; i < count; i++)
        types[i] = put_value(&end, &cells[i]);
    for (size_t i = count; i-- > 0;)
        start = prepend_varint(start, types[i]);

    const size_t size = (size_t)(values - start) + 1;
    start = prepend_varint(start, size + (size >= 0x80));
    return (struct hpu_text){(const char *)start, (size_t)(end - start)};
}

/* How much of a table's record stays in its leaf. The format prescribes it. */
static size_t local_size(size_t page_size, size_t size)
{
    const size_t most = page_size - 35;

    if (HPU_LIKELY(size <= most))
        return size;

    const size_t least = (page_size - 12) * 32 / 255 - 23;
    const size_t filling = least + (size - least) % (page_size - CHILD_SIZE);
    return filling <= most ? filling : least;
}

/* Writes a chain of pages, and returns the first. */
static uint32_t overflow(struct hpu_pages *pages, const char *bytes, size_t size)
{
    const uint32_t first = next_page(pages);
    const size_t room = pages->page_size - CHILD_SIZE;

    for (size_t at = 0; at < size; at += room) {
        uint8_t *page = add_page(pages);

        put_32(page, size - at > room ? next_page(pages) : 0);
        memcpy(page + CHILD_SIZE, bytes + at, HPU_MIN(size - at, room));
    }
    return first;
}

void hpu_btree_add(struct hpu_btree *tree, const struct hpu_value *cells, size_t count)
{
    const struct hpu_text record = make_record(&tree->record, cells, count);
    const size_t local = local_size(tree->pages->page_size, record.size);
    const size_t prefix =
        varint_size(record.size) + (tree->is_index ? 0 : varint_size(tree->rows + 1));
    uint8_t *cell = add_cell(tree, 0, prefix + local + (local < record.size ? CHILD_SIZE : 0));

    cell = hpu_varint_put(cell, record.size);
    if (!tree->is_index)
        cell = hpu_varint_put(cell, ++tree->rows);
    memcpy(cell, record.data, local);
    if (HPU_UNLIKELY(local < record.size))
        put_32(cell + local, overflow(tree->pages, record.data + local, record.size - local));
}

void hpu_btree_close(struct hpu_btree *tree)
{
    struct hpu_pages *pages = tree->pages;
    uint8_t *root = hpu_alloc(pages->page_size, 1);
    uint32_t child = 0;

    for (size_t height = 0; height + 1 < tree->depth; height++)
        child = write_level(tree, height, child);
    seal(tree, tree->depth - 1, child, root);
    write_at(pages, root, pages->page_size, (uint64_t)(tree->root - 1) * pages->page_size);
    hpu_free(root);
    for (size_t height = 0; height < tree->depth; height++)
        hpu_free(tree->levels[height].page);
    hpu_buf_fini(&tree->record);
}
