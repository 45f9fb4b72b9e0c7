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
