#include "clients/query/export/writers.h"

int hpu_export_capture(struct hpu_export *job, struct hpu_error *err)
{
    if (hpu_export_filters_spans(&job->source->session->request))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "a capture is narrowed only by --iop, --since and --until");
    return hpu_export_list(job, job->source->streams,
                           &(struct hpu_export_listing){.command = "capture"}, NULL, err);
}

#define ROW(format, ...) {.name = #format, hpu_export_##format, __VA_ARGS__},
const struct hpu_export_format hpu_export_formats[] = {HPU_EXPORT_FORMATS(ROW){.name = NULL}};

const struct hpu_export_format *hpu_export_format_named(struct hpu_text name, struct hpu_error *err)
{
    const char *names[HPU_COUNT(hpu_export_formats)];
    char *wanted = hpu_format("%.*s", (int)name.size, name.data);

    for (size_t i = 0; i < HPU_COUNT(names); i++)
        names[i] = hpu_export_formats[i].name;

    const int index = hpu_parse_choice(wanted, names, err);
    hpu_free(wanted);
    return index < 0 ? NULL : &hpu_export_formats[index];
}

bool hpu_export_filters_spans(const struct hpu_request *request)
{
    return request->names.count || request->types.count || request->categories.count ||
           request->tracks.count || request->excluded_categories.count ||
           request->name_patterns.count || request->step ||
           (request->rank & request->device & request->warmup) != HPU_NONE;
}

int hpu_export_check_filters(const struct hpu_export_source *source, struct hpu_error *err)
{
    for (size_t i = 0; i < source->stream_count; i++)
        if (source->streams[i].hpu && hpu_export_filters_spans(&source->session->request))
            return hpu_fail_as(err, HPU_FAULT_USAGE,
                               "%s holds HPU events, which the filters of spans, such as --name, "
                               "--type and --step, "
                               "narrow only for folded, mantis and csv --table spans",
                               source->streams[i].name);
    return 0;
}
