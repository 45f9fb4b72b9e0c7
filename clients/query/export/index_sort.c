/* An external merge sort. Each run is sorted by radix, its texts standing for their ranks in it. In
 * the spool an entry is two varints, then any text: the change of key (for a text, its size plus 1)
 * and the change of rowid. A sorted column of integers takes about three bytes a row there. */
#include "clients/query/export/index_sort.h"

#include "base/min_heap.h"

#define NULL_KEY 0
#define SIGN_BIT (UINT64_C(1) << 63)
#define DIGIT_BITS 11
#define DIGITS ((size_t)1 << DIGIT_BITS)
#define RUN_TEXT_BYTES (2 * HPU_MIB)
#define VARINTS_SIZE ((size_t)2 * HPU_VARINT_SIZE)
#define WINDOWS_SIZE (4 * HPU_MIB)
#define MOST_WINDOW_SIZE (16 * HPU_KIB)

struct hpu_index_entry {
    uint64_t
        key; /* NULL_KEY, an integer with its sign flipped, or a text's id and later its rank. */
    uint64_t rowid;
};

struct hpu_index_run {
    uint64_t next, stop; /* Bytes of the spool that are still to be read. */
    uint8_t *window;
    const uint8_t *at, *end;
    struct hpu_index_entry entry; /* The least that is left. A text's key is its first bytes. */
    struct hpu_text text;         /* In the window. */
};

struct merge {
    struct hpu_index_sort *sort;
    size_t entry_size, window_size; /* The largest entry fits a window. */
    uint32_t *heap;
};

/* A text of the run in hand. */
struct ranked {
    uint64_t key;
    struct hpu_text text;
    uint32_t id;
};

/* Orders most texts by itself, and all after NULL_KEY. */
HPU_INLINE uint64_t leading_key(struct hpu_text text)
{
    uint64_t key = 0;

    for (size_t i = 0; i < HPU_MIN(text.size, sizeof key); i++)
        key |= (uint64_t)(uint8_t)text.data[i] << (56 - 8 * i);
    return HPU_MAX(key, NULL_KEY + 1);
}

/* As SQLite's BINARY collation. */
HPU_INLINE int compare_texts(struct hpu_text a, struct hpu_text b)
{
    const int order = a.size && b.size ? memcmp(a.data, b.data, HPU_MIN(a.size, b.size)) : 0;

    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;

    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : compare_texts(a->text, b->text);
}

/* Changes the keys from ids to ranks, and returns the texts by rank. Both count from 1. */
static struct ranked *rank_texts(struct hpu_index_sort *sort)
{
    const uint32_t count = sort->texts.count;
    struct ranked *texts = hpu_alloc(count + 1, sizeof *texts);
    uint32_t *ranks = hpu_alloc(count + 1, sizeof *ranks);

    for (uint32_t id = 1; id <= count; id++) {
        const struct hpu_text text = hpu_text_table_text(&sort->texts, id);

        texts[id] = (struct ranked){leading_key(text), text, id};
    }
    qsort(texts + 1, count, sizeof *texts, compare_ranked);
    for (uint32_t rank = 1; rank <= count; rank++)
        ranks[texts[rank].id] = rank;
    for (size_t i = 0; i < sort->count; i++)
        sort->entries[i].key = ranks[sort->entries[i].key];
    hpu_free(ranks);
    return texts;
}

static void sort_by_digit(struct hpu_index_sort *sort, int shift)
{
    struct hpu_index_entry *from = sort->entries, *to = sort->scratch;
    const size_t count = sort->count;
    uint32_t places[DIGITS + 1] = {0};

    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
    sort->entries = to;
    sort->scratch = from;
}

static void sort_run(struct hpu_index_sort *sort)
{
    const struct hpu_index_entry *entries = sort->entries;
    uint64_t varying = 0;
    bool sorted = true;

    for (size_t i = 1; i < sort->count; i++) {
        varying |= entries[i - 1].key ^ entries[i].key;
        sorted &= entries[i - 1].key <= entries[i].key;
    }
    for (int shift = 0; shift < 64 && !sorted; shift += DIGIT_BITS)
        if ((varying >> shift) % DIGITS != 0)
            sort_by_digit(sort, shift);
}

/* Small differences of either sign become small numbers. */
HPU_INLINE uint8_t *put_difference(uint8_t *out, uint64_t difference)
{
    return hpu_varint_put(out, difference << 1 ^ -(difference >> 63));
}

HPU_INLINE uint64_t take_difference(const uint8_t **at)
{
    const uint64_t folded = hpu_varint_take(at);

    return folded >> 1 ^ -(folded & 1);
}

/* Returns the size of the run in `packed`. */
static size_t pack_run(struct hpu_index_sort *sort, const struct ranked *texts)
{
    uint8_t *out = hpu_buf_reserve(&sort->packed, sort->count * VARINTS_SIZE + sort->text_bytes);
    const struct hpu_index_entry *entry = sort->entries, *end = entry + sort->count;

    for (struct hpu_index_entry before = {0}; entry < end; before = *entry++) {
        const struct hpu_text *text = texts && entry->key ? &texts[entry->key].text : NULL;

        out = hpu_varint_put(out, text ? text->size + 1 : entry->key - before.key);
        out = put_difference(out, entry->rowid - before.rowid);
        if (text)
            out = mempcpy(out, text->data, text->size);
    }
    return (size_t)(out - sort->packed.data);
}

static int spill(struct hpu_index_sort *sort, struct hpu_error *err)
{
    struct ranked *texts = sort->of_text ? rank_texts(sort) : NULL;

    sort_run(sort);

    const size_t size = pack_run(sort, texts);
    hpu_free(texts);
    hpu_text_table_fini(&sort->texts);
    sort->count = sort->text_bytes = 0;
    sort->runs = hpu_grow(sort->runs, &sort->run_capacity, sort->run_count + 1, sizeof *sort->runs);
    sort->runs[sort->run_count++] =
        (struct hpu_index_run){.next = sort->spool.size, .stop = sort->spool.size + size};
    return hpu_spool_append(&sort->spool, sort->packed.data, size, err);
}

/* Returns NULL_KEY for what has no key, which includes the least integer. */
static uint64_t key_of(struct hpu_index_sort *sort, const struct hpu_value *cell)
{
    if (!sort->of_text)
        return cell->kind == HPU_NEGATIVE || (cell->kind == HPU_UINT && cell->uint <= INT64_MAX)
                   ? cell->uint ^ SIGN_BIT
                   : NULL_KEY;
    if (cell->kind != HPU_TEXT || cell->text.size > sort->text_limit)
        return NULL_KEY;
    sort->text_bytes += cell->text.size;
    sort->longest = HPU_MAX(sort->longest, cell->text.size);
    return hpu_text_table_intern(&sort->texts, cell->text);
}

int hpu_index_sort_add(struct hpu_index_sort *sort, const struct hpu_value *cell,
                       struct hpu_error *err)
{
    if (sort->given_up)
        return 0;

    const uint64_t key = key_of(sort, cell);

    if (HPU_UNLIKELY(key == NULL_KEY && cell->kind != HPU_NULL)) {
        hpu_index_sort_fini(sort);
        sort->given_up = true;
        return 0;
    }
    if (HPU_UNLIKELY(!sort->entries)) {
        sort->entries = hpu_realloc(NULL, sort->run_rows, sizeof *sort->entries);
        sort->scratch = hpu_realloc(NULL, sort->run_rows, sizeof *sort->scratch);
    }
    sort->entries[sort->count++] = (struct hpu_index_entry){key, ++sort->rows};
    return sort->count == sort->run_rows || sort->text_bytes > RUN_TEXT_BYTES ? spill(sort, err)
                                                                              : 0;
}

static int refill(const struct merge *merge, struct hpu_index_run *run, struct hpu_error *err)
{
    const uint64_t first = run->next - (size_t)(run->end - run->at);
    const size_t size = HPU_MIN(merge->window_size, run->stop - first);

    run->at = run->window;
    run->end = run->window + size;
    run->next = first + size;
    return hpu_spool_read(&merge->sort->spool, first, run->window, size, err);
}

/* Moves to the run's next entry and returns 1, or 0 at its end. */
HPU_INLINE int advance(const struct merge *merge, struct hpu_index_run *run, struct hpu_error *err)
{
    if (HPU_UNLIKELY((size_t)(run->end - run->at) < merge->entry_size) && run->next < run->stop &&
        refill(merge, run, err) < 0)
        return -1;
    if (run->at == run->end)
        return 0;

    const uint64_t change = hpu_varint_take(&run->at);

    run->entry.rowid += take_difference(&run->at);
    if (merge->sort->of_text && change > 0) {
        run->text = (struct hpu_text){(const char *)run->at, change - 1};
        run->at += run->text.size;
        run->entry.key = leading_key(run->text);
    } else {
        run->entry.key += change;
    }
    return 1;
}

/* Of equal keys, the earlier run has the lesser rowid. */
HPU_INLINE bool run_precedes(const void *context, uint32_t a, uint32_t b)
{
    const struct hpu_index_run *runs = context;

    if (runs[a].entry.key != runs[b].entry.key)
        return runs[a].entry.key < runs[b].entry.key;

    const int order = compare_texts(runs[a].text, runs[b].text);
    return order ? order < 0 : a < b;
}

static void add_entry(struct hpu_btree *index, const struct hpu_index_run *run, bool of_text)
{
    struct hpu_value cells[] = {hpu_null(), hpu_uint(run->entry.rowid)};

    if (run->entry.key != NULL_KEY)
        cells[0] = of_text ? (struct hpu_value){HPU_TEXT, .text = run->text}
                           : hpu_int((int64_t)(run->entry.key ^ SIGN_BIT));
    hpu_btree_add(index, cells, HPU_COUNT(cells));
}

static int merge_runs(const struct merge *merge, struct hpu_btree *index, struct hpu_error *err)
{
    struct hpu_index_run *runs = merge->sort->runs;
    uint32_t *heap = merge->heap;

    for (uint32_t i = 0; i < merge->sort->run_count; i++) {
        if (advance(merge, &runs[i], err) < 0)
            return -1;
        hpu_min_heap_push(heap, i, i, run_precedes, runs);
    }
    for (size_t left = merge->sort->run_count; left > 0;) {
        add_entry(index, &runs[heap[0]], merge->sort->of_text);

        const int more = advance(merge, &runs[heap[0]], err);
        if (more < 0)
            return -1;
        left -= !more;
        hpu_min_heap_replace(heap, left, heap[more ? 0 : left], run_precedes, runs);
    }
    return 0;
}

int hpu_index_sort_drain(struct hpu_index_sort *sort, struct hpu_btree *index,
                         struct hpu_error *err)
{
    if (sort->count > 0 && spill(sort, err) < 0)
        return -1;
    if (sort->run_count == 0)
        return 0;

    const size_t entry_size = VARINTS_SIZE + sort->longest;
    const struct merge merge = {
        sort, entry_size, entry_size + HPU_MIN(WINDOWS_SIZE / sort->run_count, MOST_WINDOW_SIZE),
        hpu_alloc(sort->run_count, sizeof *merge.heap)};
    uint8_t *windows = hpu_realloc(NULL, sort->run_count, merge.window_size);

    for (size_t i = 0; i < sort->run_count; i++)
        sort->runs[i].at = sort->runs[i].end = sort->runs[i].window =
            windows + i * merge.window_size;

    const int status = merge_runs(&merge, index, err);
    hpu_free(merge.heap);
    hpu_free(windows);
    return status;
}

void hpu_index_sort_fini(struct hpu_index_sort *sort)
{
    hpu_spool_fini(&sort->spool);
    hpu_free(sort->runs);
    hpu_free(sort->entries);
    hpu_free(sort->scratch);
    hpu_text_table_fini(&sort->texts);
    hpu_buf_fini(&sort->packed);
    *sort = (struct hpu_index_sort){0};
}
