#include "clients/query/report/inputs.h"

#include <inttypes.h>

#include "proto/table.h"

static void put_option(struct hpu_json_writer *json, const char *option, const char *value)
{
    if (!value)
        return;
    hpu_buf_printf(hpu_json_put(json, NULL), "\"--%s\"", option);
    hpu_json_put_string(json, NULL, value);
}

static void put_list(struct hpu_json_writer *json, const char *option, const struct hpu_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        put_option(json, option, list->items[i]);
}

static void put_count(struct hpu_json_writer *json, const char *option, const char *before,
                      uint64_t count, const char *after)
{
    char *value = hpu_format("%s%" PRIu64 "%s", before, count, after);

    put_option(json, option, count == HPU_NONE ? NULL : value);
    hpu_free(value);
}

static void put_params(struct hpu_json_writer *json, const struct hpu_params *params)
{
    char *freq = hpu_format("%.15g", params->freq_mhz);

    put_option(json, "freq-mhz", params->freq_mhz > 0 ? freq : NULL);
    if (params->threshold > 0)
        put_count(json, "threshold", "", params->threshold, "");
    if (params->batch_capacity > 0)
        put_count(json, "batch-capacity", "", params->batch_capacity, "");
    if (params->batch_timeout > 0)
        put_count(json, "batch-timeout", "", params->batch_timeout, "");
    put_option(json, "pbs-mode", params->pbs_mode ? hpu_pbs_mode_name(params->pbs_mode) : NULL);
    hpu_free(freq);
}

void hpu_page_put_input(struct hpu_json_writer *json, const struct hpu_session *session,
                        const char *name)
{
    const char *path = NULL;

    for (size_t file = 0; file < session->files.count; file++)
        if (strcmp(session->file_streams[file], name) == 0)
            path = session->files.items[file];
    hpu_json_open_object(json, NULL);
    hpu_json_put_string(json, "name", name);
    hpu_json_open_array(json, "options");
    put_option(json, path ? "file" : "stream", path ? path : name);
    put_option(json, "socket", session->files.count > 0 ? NULL : session->socket);
    put_option(json, "input-format", session->reading.input_format);
    put_option(json, "seam", session->reading.seam);
    put_option(json, "sync-format", session->reading.sync_format);
    put_option(json, "type-from", session->reading.type_from);
    put_list(json, "programs", &session->programs);
    put_params(json, &session->request.params);
    hpu_json_close(json);
    hpu_json_close(json);
}

/* A stream's age has become a time of day, which still holds when the command is typed. */
static void put_moment(struct hpu_json_writer *json, const char *option, uint64_t age_ns,
                       uint64_t time, uint64_t wall_ns)
{
    char stamp[HPU_TIMESTAMP_SIZE];

    if (age_ns != HPU_NONE)
        put_count(json, option, "", age_ns, "ns");
    else if (time != HPU_NONE)
        put_count(json, option, "@", time, "");
    else if (wall_ns != HPU_NONE)
        put_option(json, option, hpu_timestamp(wall_ns, stamp).text.data);
}

void hpu_page_put_filters(struct hpu_json_writer *json, const struct hpu_request *request)
{
    hpu_json_open_array(json, "filters");
    put_moment(json, "since", request->since_age_ns, request->since_time, request->since_wall_ns);
    put_moment(json, "until", request->until_age_ns, request->until_time, request->until_wall_ns);
    put_count(json, "iop", "", request->iop, "");
    put_list(json, "type", &request->types);
    put_list(json, "category", &request->categories);
    put_list(json, "track", &request->tracks);
    put_list(json, "exclude-category", &request->excluded_categories);
    put_count(json, "rank", "", request->rank, "");
    put_count(json, "device", "", request->device, "");
    put_count(json, "warmup", "", request->warmup, "");
    put_option(json, "step", request->step);
    hpu_json_close(json);
}
