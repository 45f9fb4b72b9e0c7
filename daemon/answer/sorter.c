#include "daemon/answer/sorter.h"

/* Rows gathered before the first are thrown out, at the least. */
#define BATCH 64

struct entry {
    struct hpu_value key; /* Text stands in the arena, after the row. */
    uint32_t offset, size;
};

struct hpu_sorter {
    size_t column_count;
    bool keyed, reverse;
    uint64_t limit, seen;
    struct hpu_value last; /* The key of the last row, once there are `limit` of them; or null. */
    struct entry *entries;
    size_t count, capacity;
    struct hpu_buf arena; /* In order of arrival, among equal keys. */
    msgpack_zone zone;    /* For unpacking a row. */
};

struct hpu_sorter *hpu_sorter_new(size_t column_count, bool keyed, bool reverse, uint64_t limit)
{
    struct hpu_sorter *sorter = hpu_alloc(1, sizeof *sorter);

    *sorter = (struct hpu_sorter){
        .column_count = column_count, .keyed = keyed, .reverse = reverse, .limit = limit};
    if (!msgpack_zone_init(&sorter->zone, MSGPACK_ZONE_CHUNK_SIZE))
        abort(); /* As any failure to allocate does. */
    return sorter;
}

void hpu_sorter_free(struct hpu_sorter *sorter)
{
    msgpack_zone_destroy(&sorter->zone);
    hpu_buf_fini(&sorter->arena);
    hpu_free(sorter->entries);
    hpu_free(sorter);
}

static size_t key_size(const struct entry *entry)
{
    return entry->key.kind == HPU_TEXT ? entry->key.text.size : 0;
}

static struct hpu_text key_text(const struct hpu_sorter *sorter, const struct entry *entry)
{
    return (struct hpu_text){(const char *)sorter->arena.data + entry->offset + entry->size,
                             key_size(entry)};
}

/* A long double holds any 64-bit integer on the machines that matter; a double does not. */
static long double number(const struct hpu_value *value)
{
    if (value->kind == HPU_UINT)
        return (long double)value->uint;
    return value->kind == HPU_NEGATIVE ? (long double)value->negative : hpu_value_number(value);
}

static int compare(const void *a, const void *b, void *context)
{
    const struct hpu_sorter *sorter = context;
    const struct entry *left = a, *right = b;
    int order = (left->key.kind == HPU_NULL) - (right->key.kind == HPU_NULL);

    if (order != 0)
        return order;
    if (left->key.kind == HPU_TEXT)
        order = hpu_text_compare_natural(key_text(sorter, left), key_text(sorter, right));
    else
        order =
            (number(&left->key) < number(&right->key)) - (number(&left->key) > number(&right->key));
    if (order != 0)
        return sorter->reverse ? -order : order;
    return left->offset < right->offset ? -1 : 1;
}

size_t hpu_sorter_finish(struct hpu_sorter *sorter)
{
    hpu_meter_wait(sorter->count * sizeof *sorter->entries); /* For qsort's own copy. */
    if (sorter->count > 0)
        qsort_r(sorter->entries, sorter->count, sizeof *sorter->entries, compare, sorter);
    return sorter->count = HPU_MIN(sorter->count, sorter->limit);
}

static void keep_best(struct hpu_sorter *sorter)
{
    struct hpu_buf kept = {0};

    for (size_t i = 0, count = hpu_sorter_finish(sorter); i < count; i++) {
        struct entry *entry = &sorter->entries[i];
        size_t offset = kept.size;

        hpu_buf_append(&kept, sorter->arena.data + entry->offset, entry->size + key_size(entry));
        entry->offset = (uint32_t)offset;
    }
    hpu_buf_fini(&sorter->arena);
    sorter->arena = kept;
    if (sorter->count > 0 && sorter->count == sorter->limit && sorter->seen == 0)
        sorter->last = sorter->entries[sorter->count - 1].key;
}

bool hpu_sorter_rejects(const struct hpu_sorter *sorter, const struct hpu_value *key)
{
    return sorter->last.kind == HPU_UINT && key->kind == HPU_UINT &&
           (sorter->reverse ? key->uint >= sorter->last.uint : key->uint <= sorter->last.uint);
}

int hpu_sorter_add(struct hpu_sorter *sorter, struct hpu_value key, const struct hpu_value *cells,
                   struct hpu_error *err)
{
    struct entry entry = {.offset = (uint32_t)sorter->arena.size};

    entry.key = sorter->keyed ? key : hpu_int(-(int64_t)sorter->seen++);
    hpu_pack_array(&sorter->arena, sorter->column_count);
    for (size_t i = 0; i < sorter->column_count; i++)
        hpu_value_pack(&sorter->arena, &cells[i]);
    entry.size = (uint32_t)(sorter->arena.size - entry.offset);
    if (entry.key.kind == HPU_TEXT)
        hpu_buf_append(&sorter->arena, entry.key.text.data, entry.key.text.size);
    HPU_APPEND(sorter->entries, sorter->count, sorter->capacity, entry);
    if (sorter->count >= BATCH && sorter->count / 2 >= sorter->limit)
        keep_best(sorter);
    if (sorter->arena.size <= UINT32_MAX)
        return 0;
    return hpu_fail_as(err, HPU_FAULT_LIMIT,
                       "more than 4 GiB of rows to sort: add --limit, or narrow the range");
}

int hpu_sorter_row(struct hpu_sorter *sorter, size_t index, struct hpu_value *cells,
                   struct hpu_error *err)
{
    const struct entry *entry = &sorter->entries[index];
    msgpack_object row;

    msgpack_zone_clear(&sorter->zone);
    if (msgpack_unpack((const char *)sorter->arena.data + entry->offset, entry->size, NULL,
                       &sorter->zone, &row) != MSGPACK_UNPACK_SUCCESS)
        return hpu_fail_as(err, HPU_FAULT_BUSY, "out of memory");
    for (size_t i = 0; i < sorter->column_count; i++)
        cells[i] = hpu_value_unpack(&row.via.array.ptr[i]);
    return 0;
}
