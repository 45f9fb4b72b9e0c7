#include "daemon/analysis/fields.h"

static void pack_element(struct hpu_buf *buf, const struct hpu_stored_field *field,
                         const uint8_t *bytes)
{
    uint64_t number = 0;

    if (field->kind == HPU_STORED_BYTES) {
        hpu_pack_bin(buf, bytes, field->size);
    } else if (field->kind != HPU_STORED_STRUCT) {
        memcpy(&number, bytes, field->size);
        if (field->kind == HPU_STORED_SIGNED)
            hpu_pack_int(buf, (int64_t)number);
        else
            hpu_pack_uint(buf, number);
    } else if (bytes[0] == 0 && memcmp(bytes, bytes + 1, field->size - 1) == 0) {
        hpu_pack_nil(buf);
    } else {
        hpu_fields_pack(buf, field->fields, bytes);
    }
}

void hpu_fields_pack(struct hpu_buf *buf, const struct hpu_stored_field *fields, const void *object)
{
    struct hpu_map map = hpu_pack_map(buf);

    for (const struct hpu_stored_field *field = fields; field->name; field++) {
        hpu_map_key(map, field->name);
        if (field->count)
            hpu_pack_array(buf, field->count);
        for (size_t i = 0; i < HPU_MAX(field->count, 1); i++)
            pack_element(buf, field, (const uint8_t *)object + field->offset + i * field->size);
    }
}

static bool number_fits(const msgpack_object *value, const struct hpu_stored_field *field)
{
    if (value->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER && field->kind == HPU_STORED_SIGNED;
    if (field->kind == HPU_STORED_SIGNED)
        return value->via.u64 <= INT64_MAX;
    return field->size == sizeof(uint64_t) || value->via.u64 >> 8 * field->size == 0;
}

static bool unpack_element(const msgpack_object *value, const struct hpu_stored_field *field,
                           uint8_t *bytes)
{
    if (field->kind == HPU_STORED_STRUCT)
        return value->type == MSGPACK_OBJECT_NIL || hpu_fields_unpack(value, field->fields, bytes);
    if (field->kind == HPU_STORED_BYTES) {
        if (value->type != MSGPACK_OBJECT_BIN || value->via.bin.size != field->size)
            return false;
        memcpy(bytes, value->via.bin.ptr, field->size);
        return true;
    }
    if (!number_fits(value, field))
        return false;
    memcpy(bytes, &value->via.u64, field->size);
    return true;
}

static bool unpack_field(const msgpack_object *value, const struct hpu_stored_field *field,
                         uint8_t *bytes)
{
    if (!field->count)
        return unpack_element(value, field, bytes);
    if (value->type != MSGPACK_OBJECT_ARRAY || value->via.array.size != field->count)
        return false;
    for (size_t i = 0; i < field->count; i++)
        if (!unpack_element(&value->via.array.ptr[i], field, bytes + i * field->size))
            return false;
    return true;
}

static const struct hpu_stored_field *find_field(const struct hpu_stored_field *fields,
                                                 const msgpack_object *key)
{
    for (; key->type == MSGPACK_OBJECT_STR && fields->name; fields++)
        if (strlen(fields->name) == key->via.str.size &&
            memcmp(fields->name, key->via.str.ptr, key->via.str.size) == 0)
            return fields;
    return NULL;
}

bool hpu_fields_unpack(const msgpack_object *map, const struct hpu_stored_field *fields,
                       void *object)
{
    size_t absent = 0;

    if (map->type != MSGPACK_OBJECT_MAP)
        return false;
    for (const struct hpu_stored_field *field = fields; field->name; field++)
        absent += !field->optional;
    for (size_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];
        const struct hpu_stored_field *field = find_field(fields, &entry->key);

        if (!field || !unpack_field(&entry->val, field, (uint8_t *)object + field->offset))
            return false;
        absent -= !field->optional;
    }
    return absent == 0;
}
