#include "proto/unpack.h"

#define malformed(err, ...) hpu_fail_as(err, HPU_FAULT_PROTOCOL, __VA_ARGS__)

/* What a value's first byte says about the bytes after it. */
struct shape {
    uint8_t length_size; /* Bytes of a big-endian length. */
    uint8_t fixed_size;  /* Bytes that follow whatever the length. */
    uint8_t children;    /* Values for each unit of length; 0 if the length counts bytes. */
};

/* From 0xc0. The first four (nil, unused, false, true) have nothing after them. */
/* clang-format off */
static const struct shape shapes[0x20] = {
    [4] = {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                  /* bin */
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        /* ext */
    {0, 4, 0}, {0, 8, 0},                                   /* float */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* uint */
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             /* int */
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, /* fixext */
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        /* str */
    {2, 0, 1}, {4, 0, 1}, {2, 0, 2}, {4, 0, 2},             /* array, map */
};
/* clang-format on */

/* Steps over one value, but not over its children. Returns false if it runs past `end`. */
HPU_INLINE bool step(const uint8_t **at, const uint8_t *end, uint64_t *children)
{
    if (*at == end)
        return false;

    uint8_t first = *(*at)++;
    struct shape shape = {0};
    uint64_t length = 0;

    /* Stored statistics are little else than whole numbers. */
    if (first < 0x80 || (first & 0xfc) == 0xcc) {
        const size_t size = first < 0x80 ? 0 : (size_t)1 << (first & 3);

        *children = 0;
        if (size > (size_t)(end - *at))
            return false;
        *at += size;
        return true;
    }
    if (first >= 0xc0 && first < 0xe0) {
        shape = shapes[first - 0xc0];
    } else if (first >= 0x80 && first < 0xc0) {
        shape.children = first < 0x90 ? 2 : first < 0xa0;
        length = first & (shape.children ? 0x0fU : 0x1fU);
    }
    if (end - *at < shape.length_size)
        return false;
    for (unsigned i = 0; i < shape.length_size; i++)
        length = length << 8 | *(*at)++;

    uint64_t size = shape.fixed_size + (shape.children ? 0 : length);
    if (size > (uint64_t)(end - *at))
        return false;
    *at += size;
    *children = length * shape.children;
    return true;
}

/* msgpack-c allocates what a container declares, so first see that all of it is there. */
static int check(const uint8_t *bytes, size_t size, struct hpu_error *err)
{
    const uint8_t *at = bytes, *end = bytes + size;
    uint64_t remaining[HPU_NESTING_LIMIT + 1] = {1};

    for (int depth = 0; depth >= 0;) {
        size_t offset = (size_t)(at - bytes);
        uint64_t children;

        if (!step(&at, end, &children) || children > (uint64_t)(end - at))
            return malformed(err, "the value at byte %zu declares more than the message holds",
                             offset);
        remaining[depth]--;
        if (children > 0) {
            if (depth == HPU_NESTING_LIMIT)
                return malformed(err, "nested deeper than %d at byte %zu", depth, offset);
            remaining[++depth] = children;
        }
        while (depth >= 0 && remaining[depth] == 0)
            depth--;
    }
    return at == end ? 0 : malformed(err, "stray bytes from byte %zu on", (size_t)(at - bytes));
}

int hpu_unpack(msgpack_unpacked *out, const void *bytes, size_t size, struct hpu_error *err)
{
    if (size == 0)
        return malformed(err, "the message is empty");
    if (check(bytes, size, err) < 0)
        return -1;

    const msgpack_unpack_return result = msgpack_unpack_next(out, bytes, size, NULL);
    if (result == MSGPACK_UNPACK_NOMEM_ERROR)
        return hpu_fail_as(err, HPU_FAULT_BUSY, "out of memory");
    return result == MSGPACK_UNPACK_SUCCESS ? 0 : malformed(err, "not valid MessagePack");
}

size_t hpu_unpacked_size(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    size_t values = 0;

    for (uint64_t children; size > 0 && step(&at, (const uint8_t *)bytes + size, &children);)
        values++;
    return values * sizeof(msgpack_object);
}

static struct hpu_text text_of(const msgpack_object *string)
{
    return (struct hpu_text){string->via.str.ptr, string->via.str.size};
}

const msgpack_object *hpu_get(const msgpack_object *map, const char *key)
{
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return NULL;
    for (uint32_t i = 0; i < map->via.map.size; i++) {
        const msgpack_object_kv *entry = &map->via.map.ptr[i];

        if (entry->key.type == MSGPACK_OBJECT_STR && hpu_text_is(text_of(&entry->key), key))
            return entry->val.type == MSGPACK_OBJECT_NIL ? NULL : &entry->val;
    }
    return NULL;
}

static int mistyped(const msgpack_object *value, const char *key, const char *expected,
                    struct hpu_error *err)
{
    return value ? malformed(err, "'%s' must be %s", key, expected) : 0;
}

int hpu_get_bool(const msgpack_object *map, const char *key, bool *out, struct hpu_error *err)
{
    const msgpack_object *value = hpu_get(map, key);

    if (!value || value->type != MSGPACK_OBJECT_BOOLEAN)
        return mistyped(value, key, "true or false", err);
    *out = value->via.boolean;
    return 0;
}

int hpu_get_uint(const msgpack_object *map, const char *key, uint64_t *out, struct hpu_error *err)
{
    const msgpack_object *value = hpu_get(map, key);

    if (!value || value->type != MSGPACK_OBJECT_POSITIVE_INTEGER)
        return mistyped(value, key, "an integer of 0 or more", err);
    *out = value->via.u64;
    return 0;
}

int hpu_get_double(const msgpack_object *map, const char *key, double *out, struct hpu_error *err)
{
    const msgpack_object *value = hpu_get(map, key);

    switch (value ? value->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *out = (double)value->via.u64;
        return 0;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *out = value->via.f64;
        return 0;
    default:
        return mistyped(value, key, "a number of 0 or more", err);
    }
}

int hpu_get_text(const msgpack_object *map, const char *key, struct hpu_text *out,
                 struct hpu_error *err)
{
    const msgpack_object *value = hpu_get(map, key);

    if (!value || value->type != MSGPACK_OBJECT_STR)
        return mistyped(value, key, "a string", err);
    *out = text_of(value);
    return 0;
}

int hpu_get_array(const msgpack_object *map, const char *key, msgpack_object_array *out,
                  struct hpu_error *err)
{
    const msgpack_object *value = hpu_get(map, key);

    if (!value || value->type != MSGPACK_OBJECT_ARRAY)
        return mistyped(value, key, "an array", err);
    *out = value->via.array;
    return 0;
}

int hpu_get_string(const msgpack_object *map, const char *key, char *out, size_t capacity,
                   struct hpu_error *err)
{
    struct hpu_text text = {0};

    if (hpu_get_text(map, key, &text, err) < 0)
        return -1;
    if (text.data)
        hpu_text_copy(out, capacity, text);
    return 0;
}

bool hpu_unpack_uints(const msgpack_object *array, uint64_t *out, size_t count)
{
    if (!array || array->type != MSGPACK_OBJECT_ARRAY || array->via.array.size < count)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (array->via.array.ptr[i].type != MSGPACK_OBJECT_POSITIVE_INTEGER)
            return false;
        out[i] = array->via.array.ptr[i].via.u64;
    }
    return true;
}
