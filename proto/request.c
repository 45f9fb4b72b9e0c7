#include "proto/request.h"

#include "proto/message.h"

enum field_type { TEXT, LIST, UINT, REAL, FLAG };

#define AT(member) offsetof(struct hpu_request, member)

static const struct field {
    const char *key;
    enum field_type type;
    size_t offset;
} fields[] = {
    {"command", TEXT, AT(command)},
    {"streams", LIST, AT(streams)},
    {"iop", UINT, AT(iop)},
    {"since_wall_ns", UINT, AT(since_wall_ns)},
    {"until_wall_ns", UINT, AT(until_wall_ns)},
    {"since_time", UINT, AT(since_time)},
    {"until_time", UINT, AT(until_time)},
    {"batch_size", UINT, AT(batch_size)},
    {"names", LIST, AT(names)},
    {"types", LIST, AT(types)},
    {"categories", LIST, AT(categories)},
    {"tracks", LIST, AT(tracks)},
    {"excluded_categories", LIST, AT(excluded_categories)},
    {"by", TEXT, AT(by)},
    {"stage", TEXT, AT(stage)},
    {"details", FLAG, AT(details)},
    {"distribution", FLAG, AT(distribution)},
    {"section", TEXT, AT(section)},
    {"sort", TEXT, AT(sort)},
    {"reverse", FLAG, AT(reverse)},
    {"limit", UINT, AT(limit)},
    {"min_avg_ns", UINT, AT(min_avg_ns)},
    {"min_avg_cycles", UINT, AT(min_avg_cycles)},
    {"fail_above", REAL, AT(fail_above)},
    {"gate", FLAG, AT(gate)},
};

void hpu_request_init(struct hpu_request *request, const char *command)
{
    *request = (struct hpu_request){.command = command};
    for (size_t i = 0; i < HPU_COUNT(fields); i++)
        if (fields[i].type == UINT)
            *(uint64_t *)((char *)request + fields[i].offset) = HPU_NONE;
}

void hpu_request_fini(struct hpu_request *request)
{
    free(request->storage);
    request->storage = NULL;
}

static void pack_field(struct hpu_map map, const struct field *field, const void *value)
{
    const struct hpu_list *list = value;

    if (field->type == TEXT && *(const char *const *)value) {
        hpu_map_text(map, field->key, *(const char *const *)value);
    } else if (field->type == UINT && *(const uint64_t *)value != HPU_NONE) {
        hpu_map_uint(map, field->key, *(const uint64_t *)value);
    } else if (field->type == REAL && *(const double *)value != 0) {
        hpu_pack_double(hpu_map_key(map, field->key), *(const double *)value);
    } else if (field->type == FLAG && *(const bool *)value) {
        hpu_map_bool(map, field->key, true);
    } else if (field->type == LIST && list->count > 0) {
        hpu_pack_array(hpu_map_key(map, field->key), list->count);
        for (size_t i = 0; i < list->count; i++)
            hpu_pack_text(map.buf, hpu_text_of(list->items[i]));
    }
}

void hpu_request_pack(struct hpu_buf *buf, const struct hpu_request *request)
{
    struct hpu_map message = hpu_message_begin(buf, "query");

    for (size_t i = 0; i < HPU_COUNT(fields); i++)
        pack_field(message, &fields[i], (const char *)request + fields[i].offset);
    hpu_params_pack(message, &request->params);
    hpu_message_end(message);
}

/* Making text valid can triple it; its header in the message pays for the terminator. */
#define WORST_GROWTH 3

static int keep_text(const msgpack_object *value, const char *key, char **storage, const char **out,
                     struct hpu_error *err)
{
    if (value->type != MSGPACK_OBJECT_STR)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "'%s' must hold text", key);

    struct hpu_text text = {value->via.str.ptr, value->via.str.size};
    *out = *storage;
    *storage += hpu_text_copy(*storage, WORST_GROWTH * text.size + 1, text) + 1;
    return 0;
}

static int keep_list(const msgpack_object *map, const char *key, char **storage,
                     struct hpu_list *list, struct hpu_error *err)
{
    msgpack_object_array array = {0};

    if (hpu_get_array(map, key, &array, err) < 0)
        return -1;
    if (array.size > HPU_LIST_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "more than %d %s", HPU_LIST_LIMIT, key);
    for (; list->count < array.size; list->count++)
        if (keep_text(&array.ptr[list->count], key, storage, &list->items[list->count], err) < 0)
            return -1;
    return 0;
}

static int unpack_field(const msgpack_object *map, const struct field *field, char **storage,
                        void *target, struct hpu_error *err)
{
    const msgpack_object *value = hpu_get(map, field->key);

    switch (field->type) {
    case TEXT:
        return value ? keep_text(value, field->key, storage, target, err) : 0;
    case LIST:
        return keep_list(map, field->key, storage, target, err);
    case UINT:
        return hpu_get_uint(map, field->key, target, err);
    case REAL:
        return hpu_get_double(map, field->key, target, err);
    default:
        return hpu_get_bool(map, field->key, target, err);
    }
}

int hpu_request_unpack(const msgpack_object *map, size_t message_size, struct hpu_request *request,
                       struct hpu_error *err)
{
    hpu_request_init(request, NULL);
    request->storage = hpu_alloc(message_size, WORST_GROWTH);

    char *storage = request->storage;
    for (size_t i = 0; i < HPU_COUNT(fields); i++)
        if (unpack_field(map, &fields[i], &storage, (char *)request + fields[i].offset, err) < 0)
            return -1;
    if (!request->command)
        return hpu_fail_as(err, HPU_FAULT_PROTOCOL, "a query needs a 'command'");
    return hpu_params_unpack(map, &request->params, err);
}

bool hpu_request_has_range(const struct hpu_request *request)
{
    return (request->iop & request->since_wall_ns & request->until_wall_ns & request->since_time &
            request->until_time) != HPU_NONE;
}

int hpu_parse_list(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_list *list = target;

    if (list->count == HPU_LIST_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "given more than %d times", HPU_LIST_LIMIT);
    list->items[list->count++] = text;
    return 0;
}
