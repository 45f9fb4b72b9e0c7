#include "proto/table.h"

#include <math.h>

static const struct {
    const char *name;
    const char *unit;
} types[HPU_TYPES] = {
    {"text", ""},       {"integer", ""}, {"number", ""},       {"share", ""},     {"boolean", ""},
    {"time", "cycles"}, {"time", "ns"},  {"distribution", ""}, {"timestamp", ""},
};

struct hpu_value hpu_timestamp(uint64_t wall_ns, char out[HPU_TIMESTAMP_SIZE])
{
    return wall_ns == 0 || wall_ns == HPU_NONE ? hpu_null()
                                               : hpu_string(hpu_text_of_time(wall_ns, out));
}

double hpu_value_number(const struct hpu_value *value)
{
    switch (value->kind) {
    case HPU_UINT:
        return (double)value->uint;
    case HPU_NEGATIVE:
        return (double)value->negative;
    case HPU_REAL:
        return value->real;
    case HPU_BOOL:
        return value->boolean;
    default:
        return NAN;
    }
}

void hpu_value_pack(struct hpu_buf *buf, const struct hpu_value *value)
{
    switch (value->kind) {
    case HPU_NULL:
        hpu_pack_nil(buf);
        break;
    case HPU_UINT:
        hpu_pack_uint(buf, value->uint);
        break;
    case HPU_NEGATIVE:
        hpu_pack_int(buf, value->negative);
        break;
    case HPU_REAL:
        hpu_pack_double(buf, value->real);
        break;
    case HPU_BOOL:
        hpu_pack_bool(buf, value->boolean);
        break;
    case HPU_TEXT:
        hpu_pack_text(buf, value->text);
        break;
    }
}

struct hpu_value hpu_value_unpack(const msgpack_object *object)
{
    switch (object ? object->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        return hpu_uint(object->via.u64);
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return hpu_int(object->via.i64);
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        return hpu_real(object->via.f64);
    case MSGPACK_OBJECT_BOOLEAN:
        return hpu_bool(object->via.boolean);
    case MSGPACK_OBJECT_STR:
        return (struct hpu_value){.kind = HPU_TEXT,
                                  .text = {object->via.str.ptr, object->via.str.size}};
    default:
        return hpu_null();
    }
}

/* MessagePack's first bytes. Each of the last three starts a series, in which sizes double. */
enum {
    FIXARRAY = 0x90,
    FIXSTR = 0xa0,
    NIL = 0xc0,
    BOOL_FALSE = 0xc2,
    BOOL_TRUE = 0xc3,
    FLOAT64 = 0xcb,
    ARRAY16 = 0xdc,
    NEGATIVE_FIXINT = 0xe0,
    UINT8 = 0xcc,
    INT8 = 0xd0,
    STR8 = 0xd9,
};

#define FIXARRAY_LIMIT 16
#define FIXSTR_LIMIT 32

HPU_INLINE void pack_unsigned(struct hpu_buf *buf, uint64_t value)
{
    uint8_t *out = hpu_buf_reserve(buf, 1 + sizeof value);
    const unsigned doublings =
        (unsigned)((value > UINT8_MAX) + (value > UINT16_MAX) + (value > UINT32_MAX));
    const uint64_t bytes = __builtin_bswap64(value << (64 - (8 << doublings)));

    buf->size += value <= INT8_MAX ? 1 : 1 + (1U << doublings);
    out[0] = (uint8_t)(value <= INT8_MAX ? value : UINT8 + doublings);
    memcpy(out + 1, &bytes, sizeof bytes);
}

/* A listing is millions of cells, so the commonest are written here, as msgpack-c would. */
void hpu_row_pack(struct hpu_buf *buf, const struct hpu_value *cells, size_t count)
{
    hpu_pack_array(buf, count);
    for (const struct hpu_value *cell = cells; cell < cells + count; cell++) {
        if (cell->kind == HPU_UINT) {
            pack_unsigned(buf, cell->uint);
        } else if (cell->kind == HPU_TEXT && cell->text.size < FIXSTR_LIMIT) {
            *hpu_buf_reserve(buf, 1) = (uint8_t)(FIXSTR | cell->text.size);
            buf->size++;
            hpu_buf_append(buf, cell->text.data, cell->text.size);
        } else {
            hpu_value_pack(buf, cell);
        }
    }
}

/* Reads a big-endian number of 1 to 8 bytes. */
HPU_INLINE bool read_number(const uint8_t **at, const uint8_t *end, unsigned size, uint64_t *number)
{
    uint64_t bytes = 0;

    if (HPU_LIKELY((size_t)(end - *at) >= sizeof bytes))
        memcpy(&bytes, *at, sizeof bytes);
    else if (end - *at >= size)
        for (unsigned i = 0; i < size; i++)
            bytes |= (uint64_t)(*at)[i] << 8 * i;
    else
        return false;
    *number = __builtin_bswap64(bytes) >> (64 - 8 * size);
    *at += size;
    return true;
}

HPU_INLINE bool read_text(const uint8_t **at, const uint8_t *end, uint64_t size,
                          struct hpu_value *cell)
{
    if (size > (uint64_t)(end - *at))
        return false;
    *cell = (struct hpu_value){HPU_TEXT, .text = {(const char *)*at, size}};
    *at += size;
    return true;
}

HPU_INLINE bool read_cell(const uint8_t **at, const uint8_t *end, struct hpu_value *cell)
{
    const unsigned first = *(*at)++;
    uint64_t number;

    if (first <= INT8_MAX || first >= NEGATIVE_FIXINT) {
        *cell = hpu_int((int8_t)first);
    } else if (first - UINT8 < 4 && read_number(at, end, 1U << (first - UINT8), &number)) {
        *cell = hpu_uint(number);
    } else if (first - FIXSTR < FIXSTR_LIMIT) {
        return read_text(at, end, first - FIXSTR, cell);
    } else if (first == NIL) {
        *cell = hpu_null();
    } else if (first - STR8 < 3 && read_number(at, end, 1U << (first - STR8), &number)) {
        return read_text(at, end, number, cell);
    } else if (first - INT8 < 4 && read_number(at, end, 1U << (first - INT8), &number)) {
        const int unused_bits = 64 - (8 << (first - INT8));

        *cell = hpu_int((int64_t)(number << unused_bits) >> unused_bits);
    } else if (first == FLOAT64 && read_number(at, end, sizeof number, &number)) {
        *cell = hpu_real((struct hpu_value){.uint = number}.real);
    } else if (first == BOOL_FALSE || first == BOOL_TRUE) {
        *cell = hpu_bool(first == BOOL_TRUE);
    } else {
        return false;
    }
    return true;
}

const uint8_t *hpu_row_read(const uint8_t *at, const uint8_t *end, struct hpu_value *cells,
                            size_t count)
{
    const unsigned first = at < end ? *at++ : NIL;
    uint64_t length = first - FIXARRAY;

    if (length >= FIXARRAY_LIMIT && !(first == ARRAY16 && read_number(&at, end, 2, &length)))
        return NULL;
    if (length != count)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (at == end || !read_cell(&at, end, &cells[i]))
            return NULL;
    return at;
}

const char *hpu_column_type_name(enum hpu_column_type type)
{
    return types[type].name;
}

void hpu_column_pack(struct hpu_map map, const struct hpu_column *column)
{
    hpu_map_text(map, "name", column->name);
    hpu_map_text(map, "type", types[column->type].name);
    if (*types[column->type].unit)
        hpu_map_text(map, "unit", types[column->type].unit);
}

int hpu_column_unpack(const msgpack_object *map, struct hpu_column *column, struct hpu_error *err)
{
    struct hpu_text name = {0}, unit = {0};

    *column = (struct hpu_column){.type = HPU_TYPE_TEXT};
    if (hpu_get_string(map, "name", column->name, sizeof column->name, err) < 0 ||
        hpu_get_text(map, "type", &name, err) < 0 || hpu_get_text(map, "unit", &unit, err) < 0)
        return -1;
    for (enum hpu_column_type type = 0; type < HPU_TYPES; type++)
        if (hpu_text_is(name, types[type].name) && hpu_text_is(unit, types[type].unit))
            column->type = type;
    return 0;
}
