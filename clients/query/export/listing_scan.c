#include "clients/query/export/listing_scan.h"

static int take_chunk(void *context, const struct hpu_chunk *chunk, struct hpu_error *err)
{
    struct hpu_listing_scan *scan = context;

    (void)err;
    for (size_t i = 0; i < chunk->column_count && scan->names[i]; i++)
        scan->arrays[scan->places[i]] = &chunk->columns[i];
    scan->row_count = chunk->row_count;
    return 0;
}

/* Only spans in cycles have a latency beside their duration. */
static bool stream_has(const struct hpu_export_stream *stream,
                       const struct hpu_listing_table *table, const char *column)
{
    return !table->any_stream || strcmp(column, "latency") != 0 ||
           (!stream->hpu && stream->time_type == HPU_TYPE_CYCLES);
}

static void choose_columns(struct hpu_listing_scan *scan, const struct hpu_export_stream *stream)
{
    const struct hpu_listing_table *table = scan->table;
    size_t count = 0;

    for (size_t i = 1; i < table->column_count; i++) {
        scan->arrays[i] = NULL;
        if (scan->need.columns >> i & 1 && stream_has(stream, table, table->columns[i]))
            scan->places[count++] = i;
    }
    if (count == 0) /* Rows must have a column to be counted. */
        scan->places[count++] = 1;
    for (size_t i = 0; i < count; i++)
        scan->names[i] = table->columns[scan->places[i]];
    scan->names[count] = NULL;
}

/* An instruction's waits may begin long before it retires, where a range would not see them. */
static bool needs_waits(const struct hpu_listing_scan *scan)
{
    for (const char *const *name = scan->names; *name; name++)
        if (strstr(*name, "_wait") || strcmp(*name, "service") == 0)
            return true;
    return false;
}

static bool warns_of(const struct hpu_result *result, const char *code)
{
    for (size_t i = 0; i < result->warning_count; i++)
        if (strcmp(result->warnings[i].code, code) == 0)
            return true;
    return false;
}

/* Whether a narrower listing is a part of the whole one. It is not if the clock has changed, since
 * times are then converted; nor in a pruned stream, which may still have an IOp that is named. */
static int can_narrow(struct hpu_export *job, const struct hpu_export_stream *stream,
                      struct hpu_error *err)
{
    struct hpu_result clocks = {0}, start = {0};
    struct hpu_request request;

    if (hpu_request_has_range(&job->source->session->request))
        return 0;
    hpu_request_init(&request, "latency");
    request.streams = (struct hpu_list){.items = {stream->name}, .count = 1};
    request.limit = request.nth_clock = 0;

    int status = hpu_export_query(job, &request, &hpu_result_receiver, &clocks, err);
    request.command = "events";
    request.nth_clock = HPU_NONE;
    if (status == 0)
        status = hpu_export_query(job, &request, &hpu_result_receiver, &start, err);
    if (status == 0)
        status = clocks.table_count > 0 && hpu_table_total(clocks.tables, "clocks").uint == 1 &&
                 !warns_of(&start, "pruned");
    hpu_result_fini(&clocks);
    hpu_result_fini(&start);
    return status;
}

static int start_stream(struct hpu_listing_scan *scan, const struct hpu_export_stream *stream,
                        struct hpu_error *err)
{
    struct hpu_export_bounds *bounds = &scan->need.bounds;

    choose_columns(scan, stream);
    if (needs_waits(scan))
        bounds->since_time = HPU_NONE;

    const bool bounded = (bounds->iop & bounds->since_time & bounds->until_time) != HPU_NONE;
    const int narrow = bounded ? can_narrow(scan->job, stream, err) : 0;
    if (narrow < 0)
        return -1;
    scan->listing = (struct hpu_export_listing){.command = scan->table->name,
                                                .columns = scan->names,
                                                .details = scan->table->any_stream,
                                                .bounds = narrow ? bounds : NULL,
                                                .receiver.chunk = take_chunk};
    scan->under_way = true;
    return hpu_export_start(&scan->reading, scan->job, stream, &scan->listing, scan, err);
}

int hpu_listing_scan_next(struct hpu_listing_scan *scan, struct hpu_error *err)
{
    const struct hpu_export_source *source = scan->job->source;

    for (scan->row_count = 0; scan->row_count == 0;) {
        if (scan->under_way) {
            const int more = hpu_export_step(&scan->reading, err);

            scan->under_way = more > 0;
            if (more < 0)
                return -1;
        } else if (scan->stream_id == source->stream_count) {
            return 0;
        } else {
            const struct hpu_export_stream *stream = &source->streams[scan->stream_id++];

            if ((stream->hpu || scan->table->any_stream) && start_stream(scan, stream, err) < 0)
                return -1;
        }
    }
    return 1;
}

void hpu_listing_scan_fini(struct hpu_listing_scan *scan)
{
    if (scan->under_way)
        hpu_client_close(&scan->job->client);
    scan->under_way = false;
}
