#include "proto/params.h"

#include <inttypes.h>

void hpu_params_pack(struct hpu_map map, const struct hpu_params *params)
{
    if (params->freq_mhz != 0)
        hpu_pack_double(hpu_map_key(map, "freq_mhz"), params->freq_mhz);
    if (params->threshold)
        hpu_map_uint(map, "threshold", params->threshold);
    if (params->batch_capacity)
        hpu_map_uint(map, "batch_capacity", params->batch_capacity);
    if (params->batch_timeout)
        hpu_map_uint(map, "batch_timeout", params->batch_timeout);
    if (params->pbs_mode)
        hpu_map_text(map, "pbs_mode", hpu_pbs_mode_name(params->pbs_mode));
}

int hpu_pbs_mode_unpack(const msgpack_object *map, enum hpu_pbs_mode *mode, struct hpu_error *err)
{
    char name[16] = "";

    if (hpu_get_string(map, "pbs_mode", name, sizeof name, err) < 0)
        return -1;
    return *name && hpu_parse_pbs_mode(name, mode, err) < 0 ? hpu_error_wrap(err, "pbs_mode") : 0;
}

int hpu_params_unpack(const msgpack_object *map, struct hpu_params *params, struct hpu_error *err)
{
    *params = (struct hpu_params){0};
    if (hpu_get_double(map, "freq_mhz", &params->freq_mhz, err) < 0 ||
        hpu_get_uint(map, "threshold", &params->threshold, err) < 0 ||
        hpu_get_uint(map, "batch_capacity", &params->batch_capacity, err) < 0 ||
        hpu_get_uint(map, "batch_timeout", &params->batch_timeout, err) < 0 ||
        hpu_pbs_mode_unpack(map, &params->pbs_mode, err) < 0)
        return -1;
    return hpu_params_check(params, err);
}

static void describe_value(struct hpu_buf *text, const msgpack_object *value)
{
    if (!value)
        hpu_buf_puts(text, "its default");
    else if (value->type == MSGPACK_OBJECT_STR)
        hpu_buf_append(text, value->via.str.ptr, value->via.str.size);
    else if (value->type == MSGPACK_OBJECT_FLOAT64)
        hpu_buf_printf(text, "%.10g", value->via.f64);
    else
        hpu_buf_printf(text, "%" PRIu64, value->via.u64);
}

/* By way of their maps, so that the parameters are listed only once. */
void hpu_params_describe_change(struct hpu_buf *text, const struct hpu_params *params,
                                const struct hpu_params *changes)
{
    struct hpu_buf bytes = {0};
    msgpack_unpacked both = {0};
    struct hpu_error ignored;

    hpu_pack_array(&bytes, 2);
    hpu_params_pack(hpu_pack_map(&bytes), params);
    hpu_params_pack(hpu_pack_map(&bytes), changes);
    hpu_unpack(&both, bytes.data, bytes.size, &ignored);

    const msgpack_object *maps = both.data.via.array.ptr;
    for (size_t i = 0; i < maps[1].via.map.size; i++) {
        const msgpack_object_kv *entry = &maps[1].via.map.ptr[i];
        char *key = hpu_format("%.*s", (int)entry->key.via.str.size, entry->key.via.str.ptr);
        const msgpack_object *old = hpu_get(&maps[0], key);

        if (!old || !msgpack_object_equal(*old, entry->val)) {
            hpu_buf_printf(text, "%s%s from ", text->size ? ", " : "", key);
            describe_value(text, old);
            hpu_buf_puts(text, " to ");
            describe_value(text, &entry->val);
        }
        hpu_free(key);
    }
    msgpack_unpacked_destroy(&both);
    hpu_buf_fini(&bytes);
}
