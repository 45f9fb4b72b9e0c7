#include "clients/query/export/job.h"

#include "proto/commands.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

static void describe(struct hpu_export_stream *stream, const struct hpu_table *row,
                     const struct hpu_request *request)
{
    const char *record = hpu_table_text(row, 0, "record");
    const struct hpu_value freq = hpu_table_cell(row, 0, "freq_mhz");
    const bool grows = strcmp(hpu_table_text(row, 0, "state"), "closed") != 0;

    *stream = (struct hpu_export_stream){
        .name = hpu_strdup(hpu_table_text(row, 0, "name")),
        .hpu = strcmp(record, "hpu") == 0,
        .time_type = strcmp(record, "span") == 0 ? HPU_TYPE_NANOSECONDS : HPU_TYPE_CYCLES,
        .freq_mhz = freq.kind == HPU_NULL ? 0 : hpu_value_number(&freq),
        .events = hpu_table_count(row, 0, "events"),
        .instructions = hpu_table_count(row, 0, "instructions"),
        .batches = hpu_table_count(row, 0, "batches"),
        .iops = hpu_table_count(row, 0, "iops"),
        .ranks = hpu_table_total(row, "ranks").uint,
        .until_wall_ns = HPU_MIN(request->until_wall_ns, grows ? hpu_wall_ns() : HPU_NONE),
        .until_record = grows ? hpu_table_count(row, 0, "events") : HPU_NONE,
    };
    if (request->params.freq_mhz > 0)
        stream->freq_mhz = request->params.freq_mhz;
}

/* An answer about one IOp is on that IOp's clock, which may not be the stream's present one. */
static int take_clock_of_iop(struct hpu_export_stream *stream, struct hpu_session *session,
                             struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_result result;

    if (!stream->hpu || session->request.iop == HPU_NONE || session->request.params.freq_mhz > 0)
        return 0;
    hpu_request_init(&request, "iops");
    request.streams = (struct hpu_list){{stream->name}, 1};
    request.iop = session->request.iop;
    if (hpu_session_fetch(session, &request, &result, err) < 0)
        return -1;
    stream->freq_mhz = result.tables->heading.freq_mhz;
    hpu_result_fini(&result);
    return 0;
}

static int add_stream(struct hpu_export_source *source, struct hpu_session *session,
                      const char *name, struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_result result;

    for (size_t i = 0; i < source->stream_count; i++)
        if (strcmp(source->streams[i].name, name) == 0)
            return 0;
    hpu_request_init(&request, "streams");
    request.streams = (struct hpu_list){{name}, 1};
    if (hpu_session_fetch(session, &request, &result, err) < 0)
        return -1;
    describe(&source->streams[source->stream_count++], result.tables, &session->request);
    hpu_result_fini(&result);
    return take_clock_of_iop(&source->streams[source->stream_count - 1], session, err);
}

/* Any answer names the stream that it is about, and this one is cheap for every kind. */
static int add_last_written(struct hpu_export_source *source, struct hpu_session *session,
                            struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_result result;

    hpu_request_init(&request, "summary");
    request.by = "category";
    request.limit = 0;
    if (hpu_session_fetch(session, &request, &result, err) < 0)
        return -1;

    const int status = add_stream(source, session, result.tables->heading.stream, err);
    hpu_result_fini(&result);
    return status;
}

int hpu_export_source_open(struct hpu_export_source *source, struct hpu_session *session,
                           struct hpu_error *err)
{
    const struct hpu_list *names = &session->request.streams;

    *source =
        (struct hpu_export_source){.session = session,
                                   .streams = hpu_alloc(names->count + 1, sizeof *source->streams),
                                   .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < names->count; i++)
        if (add_stream(source, session, names->items[i], err) < 0)
            return -1;
    return names->count > 0 ? 0 : add_last_written(source, session, err);
}

void hpu_export_source_close(struct hpu_export_source *source)
{
    for (size_t i = 0; i < source->stream_count; i++)
        hpu_free(source->streams[i].name);
    hpu_free(source->streams);
    hpu_result_fini(&source->said);
}

void hpu_export_note(struct hpu_export_source *source, const struct hpu_export_stream *stream,
                     const struct hpu_warning *given)
{
    struct hpu_warning warning = *given;
    struct hpu_error unused;
    bool known = false;

    if (stream && source->stream_count > 1)
        snprintf(warning.message, sizeof warning.message, "%.255s: %.760s", stream->name,
                 given->message);
    pthread_mutex_lock(&source->lock);
    for (size_t i = 0; i < source->said.warning_count; i++)
        known |= strcmp(source->said.warnings[i].message, warning.message) == 0;
    if (!known)
        hpu_result_receiver.warning(&source->said, &warning, &unused);
    pthread_mutex_unlock(&source->lock);
}

void hpu_export_warn(struct hpu_export_source *source, const struct hpu_export_stream *stream,
                     const char *code, const char *format, ...)
{
    struct hpu_warning warning = {.count = 1};
    va_list arguments;

    snprintf(warning.code, sizeof warning.code, "%s", code);
    va_start(arguments, format);
    vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    hpu_export_note(source, stream, &warning);
}

void hpu_export_log_warnings(const struct hpu_export_source *source)
{
    for (size_t i = 0; i < source->said.warning_count; i++)
        hpu_warning_log(&source->said.warnings[i]);
}

void hpu_export_init(struct hpu_export *job, struct hpu_export_source *source)
{
    *job = (struct hpu_export){.source = source, .file.fd = -1, .client.fd = -1};
}

void hpu_export_fini(struct hpu_export *job)
{
    hpu_client_close(&job->client);
    hpu_outfile_close(&job->file);
}

void hpu_export_request(const struct hpu_export *job, const struct hpu_export_stream *stream,
                        const char *command, struct hpu_request *request)
{
    *request = job->source->session->request;
    request->command = command;
    request->streams.items[0] = stream->name;
    request->streams.count = 1;
    /* A report takes options that are for only some of its questions. */
    if (strcmp(command, "batches") != 0)
        request->batch_size = HPU_NONE;
    request->on = request->pair = NULL;
    request->gate = request->strict = request->allow_unjudged = false;
    request->min_change_ns = request->min_change_cycles = HPU_NONE;
    request->split_wall_ns = request->split_time = request->split_age_ns = HPU_NONE;
    request->fail_above = 0;
    if (!hpu_command_has_option(hpu_command_named(command), "communication"))
        request->communication.count = 0;
    request->link_delay = request->start_skew = HPU_NONE;
}

int hpu_export_connect(struct hpu_export *job, struct hpu_error *err)
{
    return job->client.fd < 0 ? hpu_session_connect(job->source->session, &job->client, err) : 0;
}

int hpu_export_query(struct hpu_export *job, const struct hpu_request *request,
                     const struct hpu_receiver *receiver, void *context, struct hpu_error *err)
{
    if (hpu_export_connect(job, err) < 0)
        return -1;
    return hpu_client_query(&job->client, request, receiver, context, err);
}

int hpu_export_fetch(struct hpu_export *job, const struct hpu_request *request,
                     struct hpu_result *result, struct hpu_error *err)
{
    *result = (struct hpu_result){0};
    if (hpu_export_connect(job, err) < 0 ||
        hpu_result_fetch(result, &job->client, request, err) < 0)
        return -1;
    for (size_t i = 0; i < result->warning_count; i++)
        hpu_export_note(job->source, request->streams.count > 1 ? NULL : job->source->streams,
                        &result->warnings[i]);
    return 0;
}

static int pass_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct hpu_export_reading *reading = context;
    const struct hpu_receiver *receiver = &reading->listing->receiver;

    return reading->tables++ == 0 && receiver->heading
               ? receiver->heading(reading->context, heading, err)
               : 0;
}

static int pass_row(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    const struct hpu_export_reading *reading = context;

    if (reading->listing->receiver.row(reading->context, cells, err) < 0)
        return -1;
    return hpu_outfile_drain(&reading->job->file, err);
}

static int pass_chunk(void *context, const struct hpu_chunk *chunk, struct hpu_error *err)
{
    const struct hpu_export_reading *reading = context;
    const struct hpu_receiver *receiver = &reading->listing->receiver;

    if (reading->tables != 1)
        return 0;
    reading->job->rows += chunk->row_count;
    if (!receiver->chunk)
        return hpu_receive_chunk(&(struct hpu_receiver){.row = pass_row}, context, chunk, err);
    if (receiver->chunk(reading->context, chunk, err) < 0)
        return -1;
    return hpu_outfile_drain(&reading->job->file, err);
}

static int pass_data(void *context, const void *bytes, size_t size, struct hpu_error *err)
{
    struct hpu_outfile *file = &((struct hpu_export_reading *)context)->job->file;

    hpu_buf_append(&file->out, bytes, size);
    return hpu_outfile_drain(file, err);
}

static int pass_warning(void *context, const struct hpu_warning *warning, struct hpu_error *err)
{
    const struct hpu_export_reading *reading = context;

    (void)err;
    /* That one is about how a range was typed. */
    if (!reading->listing->bounds || strcmp(warning->code, "not-unix-time") != 0)
        hpu_export_note(reading->job->source, reading->stream, warning);
    return 0;
}

int hpu_export_start(struct hpu_export_reading *reading, struct hpu_export *job,
                     const struct hpu_export_stream *stream,
                     const struct hpu_export_listing *listing, void *context, struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_buf columns = {0};

    *reading = (struct hpu_export_reading){
        .job = job, .stream = stream, .listing = listing, .context = context};
    for (const char *const *name = listing->columns; name && *name; name++)
        hpu_buf_printf(&columns, "%s%s", columns.size ? "," : "", *name);
    hpu_export_request(job, stream, listing->command, &request);
    request.columns = hpu_buf_text(&columns);
    request.details = listing->details;
    request.until_wall_ns = stream->until_wall_ns;
    request.until_record = stream->until_record;
    if (listing->bounds) {
        request.iop = listing->bounds->iop;
        request.since_time = listing->bounds->since_time;
        request.until_time = listing->bounds->until_time;
    }

    const int status =
        hpu_export_connect(job, err) < 0 ? -1 : hpu_client_ask(&job->client, &request, err);
    hpu_buf_fini(&columns);
    return status;
}

int hpu_export_step(struct hpu_export_reading *reading, struct hpu_error *err)
{
    static const struct hpu_receiver receiver = {
        .heading = pass_heading, .chunk = pass_chunk, .warning = pass_warning, .data = pass_data};

    return hpu_client_step(&reading->job->client, &receiver, reading, err);
}

int hpu_export_list(struct hpu_export *job, const struct hpu_export_stream *stream,
                    const struct hpu_export_listing *listing, void *context, struct hpu_error *err)
{
    struct hpu_export_reading reading;
    int more = hpu_export_start(&reading, job, stream, listing, context, err) < 0 ? -1 : 1;

    while (more > 0)
        more = hpu_export_step(&reading, err);
    return more;
}

struct hpu_scale hpu_export_scale(struct hpu_export *job, const struct hpu_export_stream *stream,
                                  enum hpu_time_unit unit)
{
    if (stream->time_type == HPU_TYPE_NANOSECONDS || stream->freq_mhz > 0)
        return hpu_scale_for(stream->time_type, unit, stream->freq_mhz);
    hpu_export_warn(job->source, stream, "no-clock",
                    "the stream has no clock, so a cycle is written as a nanosecond; give "
                    "--freq-mhz for true times");
    return hpu_scale_for(HPU_TYPE_NANOSECONDS, unit, 0);
}

bool hpu_export_is_work(const struct hpu_value *role)
{
    return role->kind != HPU_TEXT || hpu_text_is(role->text, "work");
}
