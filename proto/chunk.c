#include "proto/chunk.h"

#include "proto/message.h"

/* Most tables are short, so the first chunk is, and each full one makes the next longer. The
 * longest still fits the processor's cache, and with its new texts it fits a message. */
#define FIRST_ROWS 64
#define ROW_LIMIT 4096
#define CELL_LIMIT 32768
#define NEW_TEXT_LIMIT (256 * HPU_KIB)
#define TEXT_LIMIT (8 * HPU_MIB)
#define TEXT_OVERHEAD 24 /* Of an entry in a table of texts. */
/* To search more would miss the cache, which costs more than to send a text again. */
#define SEARCHED_TEXTS 8192

#define malformed(err, ...) hpu_fail_as(err, HPU_FAULT_PROTOCOL, __VA_ARGS__)

static void make_room(struct hpu_chunk *chunk, size_t rows)
{
    chunk->row_capacity = rows;
    for (struct hpu_array *array = chunk->columns; array < chunk->columns + chunk->column_count;
         array++) {
        array->kinds = hpu_realloc(array->kinds, rows, sizeof *array->kinds);
        array->values = hpu_realloc(array->values, rows, sizeof *array->values);
    }
}

void hpu_chunk_init(struct hpu_chunk *chunk, size_t column_count)
{
    *chunk = (struct hpu_chunk){.columns = hpu_alloc(column_count, sizeof *chunk->columns),
                                .column_count = column_count};
    make_room(chunk, FIRST_ROWS);
}

void hpu_chunk_fini(struct hpu_chunk *chunk)
{
    for (size_t i = 0; i < chunk->column_count; i++) {
        hpu_free(chunk->columns[i].kinds);
        hpu_free(chunk->columns[i].values);
        hpu_text_table_fini(&chunk->columns[i].texts);
    }
    hpu_free(chunk->columns);
    *chunk = (struct hpu_chunk){0};
}

void hpu_chunk_row(const struct hpu_chunk *chunk, size_t row, struct hpu_value *cells)
{
    for (size_t i = 0; i < chunk->column_count; i++)
        cells[i] = hpu_array_cell(&chunk->columns[i], row);
}

uint32_t hpu_chunk_define(struct hpu_chunk *chunk, size_t column, struct hpu_text text)
{
    chunk->new_text_cost += text.size + TEXT_OVERHEAD;
    return hpu_text_table_append(&chunk->columns[column].texts, text);
}

static uint32_t intern(struct hpu_chunk *chunk, size_t column, struct hpu_text text)
{
    struct hpu_text_table *texts = &chunk->columns[column].texts;
    const uint32_t id = hpu_text_table_find(texts, text);

    if (id)
        return id;
    if (texts->index.count == SEARCHED_TEXTS)
        hpu_hash_index_fini(&texts->index);
    chunk->new_text_cost += text.size + TEXT_OVERHEAD;
    return hpu_text_table_add(texts, text);
}

static uint64_t bits_of(struct hpu_chunk *chunk, size_t column, const struct hpu_value *cell)
{
    if (HPU_LIKELY(cell->kind == HPU_UINT))
        return cell->uint;
    if (cell->kind == HPU_TEXT)
        return intern(chunk, column, cell->text);
    return cell->kind == HPU_NULL ? 0 : cell->kind == HPU_BOOL ? cell->boolean : cell->uint;
}

void hpu_chunk_add(struct hpu_chunk *chunk, const struct hpu_value *cells)
{
    const size_t row = chunk->row_count++, count = chunk->column_count;
    struct hpu_array *array = chunk->columns;

    for (size_t i = 0; i < count; i++, array++) {
        const enum hpu_value_kind kind = cells[i].kind;

        array->seen |= 1U << kind;
        array->values[row] = bits_of(chunk, i, &cells[i]);
        array->kinds[row] = (uint8_t)kind;
    }
}

bool hpu_chunk_is_full(const struct hpu_chunk *chunk)
{
    return chunk->row_count == chunk->row_capacity || chunk->new_text_cost >= NEW_TEXT_LIMIT;
}

void hpu_chunk_clear(struct hpu_chunk *chunk)
{
    const size_t most = HPU_MIN(ROW_LIMIT, CELL_LIMIT / chunk->column_count);
    const size_t longer = HPU_MIN(4 * chunk->row_count, most);
    const bool afresh = chunk->text_cost + chunk->new_text_cost > TEXT_LIMIT;

    if (chunk->row_count == chunk->row_capacity && longer > chunk->row_capacity)
        make_room(chunk, longer);
    for (size_t i = 0; i < chunk->column_count; i++) {
        struct hpu_array *array = &chunk->columns[i];

        if (afresh)
            hpu_text_table_fini(&array->texts);
        array->old_texts = array->texts.count;
        array->seen = 0;
    }
    chunk->text_cost = afresh ? 0 : chunk->text_cost + chunk->new_text_cost;
    chunk->row_count = chunk->new_text_cost = 0;
}

/* With a constant width, this and the next compile to plain loads and stores. */
HPU_INLINE void narrow(uint8_t *restrict out, const uint64_t *values, size_t count, size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(out + i * width, &values[i], width);
}

HPU_INLINE void widen(uint64_t *restrict values, const char *bytes, size_t count, size_t width)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;

        memcpy(&value, bytes + i * width, width);
        values[i] = value;
    }
}

static void pack_values(struct hpu_buf *buf, const uint64_t *values, size_t count)
{
    uint64_t all = 0;

#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        all |= values[i];
    if (all > UINT32_MAX)
        hpu_pack_bin(buf, values, count * sizeof *values);
    else if (all > UINT16_MAX)
        narrow(hpu_pack_bin_room(buf, count * 4), values, count, 4);
    else if (all > UINT8_MAX)
        narrow(hpu_pack_bin_room(buf, count * 2), values, count, 2);
    else
        narrow(hpu_pack_bin_room(buf, count), values, count, 1);
}

static void pack_array(struct hpu_map map, const struct hpu_array *array, size_t count)
{
    const bool one_kind = (array->seen & (array->seen - 1)) == 0;

    hpu_pack_bin(hpu_map_key(map, "kinds"), array->kinds, one_kind ? 1 : count);
    pack_values(hpu_map_key(map, "values"), array->values, count);
    if (array->old_texts > 0)
        hpu_map_uint(map, "old_texts", array->old_texts);
    if (array->texts.count > array->old_texts)
        hpu_pack_array(hpu_map_key(map, "texts"), array->texts.count - array->old_texts);
    for (uint32_t id = array->old_texts + 1; id <= array->texts.count; id++)
        hpu_pack_text(map.buf, hpu_text_table_text(&array->texts, id));
}

void hpu_chunk_pack(struct hpu_buf *buf, const struct hpu_chunk *chunk)
{
    const struct hpu_map message = hpu_message_begin(buf, "chunk");

    hpu_map_uint(message, "count", chunk->row_count);
    hpu_pack_array(hpu_map_key(message, "columns"), chunk->column_count);
    for (size_t i = 0; i < chunk->column_count; i++)
        pack_array(hpu_pack_map(buf), &chunk->columns[i], chunk->row_count);
    hpu_message_end(message);
}

static msgpack_object_bin get_bin(const msgpack_object *map, const char *key)
{
    const msgpack_object *value = hpu_get(map, key);

    return value && value->type == MSGPACK_OBJECT_BIN ? value->via.bin
                                                      : (msgpack_object_bin){.size = 0, .ptr = ""};
}

static int unpack_kinds(struct hpu_array *array, msgpack_object_bin kinds, size_t count,
                        struct hpu_error *err)
{
    unsigned seen = 0;

    if (kinds.size == 1)
        memset(array->kinds, *kinds.ptr, count);
    else if (kinds.size == count)
        memcpy(array->kinds, kinds.ptr, count);
    else
        return malformed(err, "'kinds' must have one byte, or one for each row");
    for (size_t i = 0; i < kinds.size; i++)
        seen |= 1U << HPU_MIN(array->kinds[i], HPU_TEXT + 1);
    array->seen = seen;
    return seen >> (HPU_TEXT + 1) ? malformed(err, "a cell is of no known kind") : 0;
}

static int unpack_values(uint64_t *values, msgpack_object_bin bytes, size_t count,
                         struct hpu_error *err)
{
    if (bytes.size == count * 8)
        memcpy(values, bytes.ptr, bytes.size);
    else if (bytes.size == count * 4)
        widen(values, bytes.ptr, count, 4);
    else if (bytes.size == count * 2)
        widen(values, bytes.ptr, count, 2);
    else if (bytes.size == count)
        widen(values, bytes.ptr, count, 1);
    else
        return malformed(err, "'values' must have 1, 2, 4 or 8 bytes for each row");
    return 0;
}

static int unpack_texts(struct hpu_array *array, const msgpack_object *map, struct hpu_error *err)
{
    msgpack_object_array texts = {0};
    uint64_t old = 0;

    if (hpu_get_uint(map, "old_texts", &old, err) < 0 ||
        hpu_get_array(map, "texts", &texts, err) < 0)
        return -1;
    if (old == 0)
        hpu_text_table_fini(&array->texts);
    if (old != array->texts.count || array->texts.texts.size > 2 * TEXT_LIMIT)
        return malformed(err, "'old_texts' does not fit the chunks before");
    array->old_texts = array->texts.count;
    for (uint32_t i = 0; i < texts.size; i++) {
        const struct hpu_value text = hpu_value_unpack(&texts.ptr[i]);

        if (text.kind != HPU_TEXT)
            return malformed(err, "'texts' must hold text");
        hpu_text_table_append(&array->texts, text.text);
    }
    return 0;
}

static int check_ids(const struct hpu_array *array, size_t count, struct hpu_error *err)
{
    bool unknown = false;

    for (size_t i = 0; array->seen & 1U << HPU_TEXT && i < count; i++)
        unknown |= (array->kinds[i] == HPU_TEXT) & (array->values[i] - 1 >= array->texts.count);
    return unknown ? malformed(err, "a text is not in the dictionary") : 0;
}

int hpu_chunk_unpack(struct hpu_chunk *chunk, const msgpack_object *message, struct hpu_error *err)
{
    msgpack_object_array columns = {0};
    uint64_t count = 0;

    chunk->row_count = 0;
    if (hpu_get_uint(message, "count", &count, err) < 0 ||
        hpu_get_array(message, "columns", &columns, err) < 0)
        return -1;
    if (count == 0 || count > ROW_LIMIT || chunk->column_count == 0 ||
        columns.size < chunk->column_count)
        return malformed(err, "a chunk does not match its table");
    if (count > chunk->row_capacity)
        make_room(chunk, count);
    for (size_t i = 0; i < chunk->column_count; i++) {
        const msgpack_object *map = &columns.ptr[i];
        struct hpu_array *array = &chunk->columns[i];

        if (unpack_kinds(array, get_bin(map, "kinds"), count, err) < 0 ||
            unpack_values(array->values, get_bin(map, "values"), count, err) < 0 ||
            unpack_texts(array, map, err) < 0 || check_ids(array, count, err) < 0)
            return hpu_error_wrap(err, "column %zu of a chunk", i + 1);
    }
    chunk->row_count = count;
    return 0;
}
