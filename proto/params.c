#include "proto/params.h"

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
}

int hpu_params_unpack(const msgpack_object *map, struct hpu_params *params, struct hpu_error *err)
{
    *params = (struct hpu_params){0};
    if (hpu_get_double(map, "freq_mhz", &params->freq_mhz, err) < 0 ||
        hpu_get_uint(map, "threshold", &params->threshold, err) < 0 ||
        hpu_get_uint(map, "batch_capacity", &params->batch_capacity, err) < 0 ||
        hpu_get_uint(map, "batch_timeout", &params->batch_timeout, err) < 0)
        return -1;
    return hpu_params_check(params, err);
}
