/* Plans a report's parts, runs them, and says what became of each. The page is gathered alongside
 * the others but finished last, so that it links only to files that are there. */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "clients/query/cli/commands.h"
#include "clients/query/export/writers.h"
#include "clients/query/report/ascend.h"
#include "clients/query/report/folder.h"
#include "clients/query/report/page.h"

/* Of each export that is written without --to. One with more rows is not even begun. */
#define MOST_MB 20
#define MOST_MILLION_ROWS 2

static struct {
    const char *path;
    unsigned formats; /* A bit for each of hpu_export_formats. */
    bool chosen;
    struct hpu_gain_options page;
} given = {.page.optimize_ns = 3 * HPU_SECOND};

struct report {
    struct hpu_export_source source;
    struct hpu_folder folder;
    struct hpu_report_part parts[HPU_PART_LIMIT]; /* The page first. */
    size_t count;
    int verdict;    /* Of a comparison's gate. */
    char *left_out; /* Says which exports were too large, or NULL. */
};

static int parse_formats(const char *text, void *target, struct hpu_error *err)
{
    (void)target;
    given.chosen = true;
    if (strcmp(text, "none") == 0 || strcmp(text, "html") == 0)
        return 0;
    do {
        const struct hpu_text name = {text, strcspn(text, ",")};
        const struct hpu_export_format *format = hpu_export_format_named(name, err);

        if (!format)
            return -1;
        given.formats |= 1U << (format - hpu_export_formats);
        text += name.size;
    } while (*text++ == ',');
    return 0;
}

const struct hpu_option hpu_report_options[] = {
    HPU_OPTION("output", "DIR", hpu_parse_text, &given.path,
               "the directory, which is made if need be", .letter = 'o'),
    HPU_OPTION("to", "FORMAT,...", parse_formats, NULL,
               "the exports beside index.html, or none (default: all but capture, if small)"),
    HPU_OPTION("optimize-for", "TIME", hpu_parse_duration, &given.page.optimize_ns,
               "how long to look for faster programs; 0s for not at all (default 3s)"),
    HPU_OPTION("params", "NAME|FILE", hpu_gain_parse_params, &given.page,
               "the machine to model in that search (default: the V80)"),
    {.name = NULL},
};

static struct hpu_report_part *add(struct report *report, const char *name,
                                   hpu_export_writer *write, uint64_t expected_rows)
{
    struct hpu_report_part *part = &report->parts[report->count++];

    *part = (struct hpu_report_part){.name = name, .write = write, .expected_rows = expected_rows};
    hpu_export_init(&part->job, &report->source);
    return part;
}

static void add_format(struct report *report, const struct hpu_export_format *format)
{
    const struct hpu_export_stream *stream = report->source.streams;
    const uint64_t spans = stream->hpu ? stream->instructions : stream->events;
    const uint64_t all = stream->events + stream->instructions + stream->batches + stream->iops;

    if (format->write != hpu_export_csv || !stream->hpu) {
        add(report, format->file_name, format->write, format->spans_only ? spans : all);
        return;
    }
    add(report, "events.csv", format->write, stream->events)->job.table = "events";
    add(report, "instructions.csv", format->write, spans)->job.table = "instructions";
    add(report, "batches.csv", format->write, stream->batches)->job.table = "batches";
    add(report, "iops.csv", format->write, stream->iops)->job.table = "iops";
}

static int write_page(struct hpu_export *job, struct hpu_error *err)
{
    struct report *report = HPU_OWNER(job->source, struct report, source);

    return report->verdict = hpu_page_gather(job, &given.page, err);
}

static bool is_of_several(const struct hpu_session *session)
{
    return session->request.streams.count > 1;
}

static bool is_of_one_run(const struct hpu_session *session)
{
    return !is_of_several(session) && !hpu_request_splits(&session->request);
}

static int plan(struct report *report, struct hpu_error *err)
{
    const struct hpu_export_stream *stream = report->source.streams;
    struct hpu_report_part *page = add(report, "index.html", write_page, stream->batches);
    const bool several = !is_of_one_run(report->source.session);
    const int ascend = stream->hpu || several ? 0 : hpu_ascend_recognise(&page->job, err);

    page->deferred = true;
    for (unsigned i = 0; hpu_export_formats[i].name; i++) {
        const size_t first = report->count;

        if (given.chosen ? given.formats >> i & 1
                         : !several && strcmp(hpu_export_formats[i].name, "capture") != 0)
            add_format(report, &hpu_export_formats[i]);
        for (size_t k = first; !given.chosen && k < report->count; k++)
            report->parts[k].format = hpu_export_formats[i].name;
    }
    if (ascend > 0) {
        add(report, "op_statistic.csv", hpu_ascend_write_operators, 0);
        add(report, "step_trace_time.csv", hpu_ascend_write_steps, stream->events);
    }
    return ascend;
}

static void open_file(struct report *report, struct hpu_report_part *part)
{
    char *path = hpu_folder_path(&report->folder, part->name);

    part->failed = hpu_session_spare_inputs(report->source.session, path, &part->error) < 0 ||
                   hpu_folder_claim(&report->folder, part->name, &part->error) < 0 ||
                   hpu_outfile_open(&part->job.file, path, &part->error) < 0;
    hpu_free(path);
}

/* How many rows a filter leaves shows only as they come. */
static void limit_size(const struct report *report, struct hpu_report_part *part)
{
    const struct hpu_request *request = &report->source.session->request;
    const bool filtered = hpu_request_has_range(request) || request->iop != HPU_NONE ||
                          request->batch_size != HPU_NONE || hpu_export_filters_spans(request);

    if (!part->format || part->failed)
        return;
    part->job.file.limit = MOST_MB * UINT64_C(1000000);
    part->failed = part->left_out =
        !filtered && part->expected_rows > MOST_MILLION_ROWS * UINT64_C(1000000);
}

/* An earlier report's file of the same name would pass for this one's. */
static void note_left_out(struct report *report)
{
    struct hpu_buf names = {0}, formats = {0};
    const char *format = NULL;

    for (struct hpu_report_part *part = report->parts; part < report->parts + report->count;
         part++) {
        if (!part->left_out || hpu_folder_withdraw(given.path, part->name, &part->error) < 0) {
            part->left_out = false;
            continue;
        }
        hpu_buf_printf(&names, "%s%s", format ? ", " : "", part->name);
        if (part->format != format)
            hpu_buf_printf(&formats, "%s%s", format ? "," : "", part->format);
        format = part->format;
    }
    if (format)
        report->left_out =
            hpu_format("%s: by default a report has no export of over %d MB or %d "
                       "million rows. For any size, add --to %s",
                       hpu_buf_text(&names), MOST_MB, MOST_MILLION_ROWS, hpu_buf_text(&formats));
    hpu_buf_fini(&names);
    hpu_buf_fini(&formats);
}

/* A table of the files that were written, on standard output. */
static int list_files(const struct report *report, struct hpu_error *err)
{
    static const struct hpu_heading heading = {
        .name = "report",
        .columns = {{"file", HPU_TYPE_TEXT}, {"bytes", HPU_TYPE_INTEGER}},
        .column_count = 2};
    struct hpu_result result = {0};
    int status = hpu_result_receiver.heading(&result, &heading, err);

    for (size_t i = 0; status == 0 && i < report->count; i++) {
        const struct hpu_report_part *part = &report->parts[i];
        char *path = hpu_folder_path(&report->folder, part->name);

        if (!part->failed)
            status = hpu_result_receiver.row(
                &result, (struct hpu_value[]){hpu_string(path), hpu_uint(part->bytes)}, err);
        hpu_free(path);
    }
    if (status == 0)
        status = hpu_render_result(&report->source.session->style, STDOUT_FILENO, &result, err);
    hpu_result_fini(&result);
    return status;
}

static int conclude(const struct report *report, uint64_t started_ns, struct hpu_error *err)
{
    size_t written = 0, wanted = 0;

    if (list_files(report, err) < 0)
        return -1;
    hpu_export_log_warnings(&report->source);
    for (const struct hpu_report_part *part = report->parts; part < report->parts + report->count;
         part++) {
        if (part->failed && !part->left_out)
            hpu_log("%s failed: %s", part->name, part->error.message);
        written += !part->failed;
        wanted += !part->left_out;
    }
    if (report->left_out)
        hpu_log("left out %s", report->left_out);
    hpu_log("wrote %zu of %zu files in %.1f s", written, wanted,
            (double)(hpu_now_ns() - started_ns) / 1e9);
    return written == wanted ? report->verdict : HPU_EXIT_FAILED;
}

static int check_iop(struct hpu_export *job, const struct hpu_export_stream *stream,
                     struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_result result = {0};

    hpu_export_request(job, stream, "iops", &request);
    if (request.iop == HPU_NONE || !stream->hpu)
        return 0;

    int status = hpu_export_query(job, &request, &hpu_result_receiver, &result, err);
    if (status == 0 && (result.table_count == 0 || result.tables->row_count == 0))
        status = hpu_fail_as(err, HPU_FAULT_NOT_FOUND,
                             "%s has no stored IOp %" PRIu64 "; it has had %" PRIu64
                             ", numbered from 0, and 'hputrace-query iops' lists them",
                             stream->name, request.iop, stream->iops);
    hpu_result_fini(&result);
    return status;
}

/* Before anything is written. */
static int check_filters(struct report *report, struct hpu_error *err)
{
    const struct hpu_export_source *source = &report->source;

    for (size_t i = 0; i < source->stream_count; i++) {
        const struct hpu_export_stream *stream = &source->streams[i];

        if (!stream->hpu && source->session->request.batch_size != HPU_NONE)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "%s holds spans, which have no --batch-size",
                               stream->name);
        if (check_iop(&report->parts->job, stream, err) < 0)
            return -1;
    }
    return hpu_export_check_filters(source, err);
}

static int make(struct report *report, struct hpu_error *err)
{
    const uint64_t started_ns = hpu_now_ns();
    struct hpu_report_part *page = report->parts;

    if (plan(report, err) < 0 || check_filters(report, err) < 0 ||
        hpu_folder_open(&report->folder, given.path, err) < 0)
        return -1;
    for (size_t i = 0; i < report->count; i++) {
        open_file(report, &report->parts[i]);
        limit_size(report, &report->parts[i]);
    }
    /* Saved first, so that the next report may replace what an interrupted one has written. */
    if (hpu_folder_save(&report->folder, err) < 0)
        return -1;
    hpu_parts_run(report->parts, report->count, started_ns);
    note_left_out(report);
    if (!page->failed)
        hpu_page_finish(&page->job, page + 1, report->count - 1, report->left_out);
    hpu_part_commit(page);
    hpu_folder_release_unused(&report->folder);
    return hpu_folder_save(&report->folder, err) < 0 ? -1 : conclude(report, started_ns, err);
}

static int check_usage(const struct hpu_session *session, struct hpu_error *err)
{
    if (!given.path || strcmp(given.path, "-") == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "report needs a directory: -o DIR");
    if (session->cluster && (!is_of_several(session) || session->request.batch_size != HPU_NONE))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--cluster needs the streams or files of two or more boards, and takes "
                           "no --batch-size");
    if (!session->cluster &&
        (session->request.link_delay & session->request.start_skew) != HPU_NONE)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--link-delay and --start-skew need --cluster");
    if (hpu_subcommand_is_judged(&session->request) && (is_of_one_run(session) || session->cluster))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "the options of the gate need streams to compare, or --split");
    if (hpu_request_splits(&session->request) && is_of_several(session))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "--split takes one stream or file");
    for (unsigned i = 0; is_of_several(session) && hpu_export_formats[i].name; i++)
        if (given.formats >> i & 1 && hpu_export_formats[i].one_stream)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "--to %s takes one stream",
                               hpu_export_formats[i].name);
    return hpu_session_spare_inputs(session, given.path, err);
}

int hpu_report_prepare(const struct hpu_session *session, struct hpu_error *err)
{
    return given.path && *given.path && hpu_subcommand_is_judged(&session->request)
               ? hpu_folder_withdraw(given.path, "index.html", err)
               : 0;
}

int hpu_report_run(struct hpu_session *session, struct hpu_error *err)
{
    if (check_usage(session, err) < 0)
        return -1;

    struct report *report = hpu_alloc(1, sizeof *report);
    const int status =
        hpu_export_source_open(&report->source, session, err) < 0 ? -1 : make(report, err);

    for (size_t i = 0; i < report->count; i++)
        hpu_export_fini(&report->parts[i].job);
    hpu_folder_close(&report->folder);
    hpu_export_source_close(&report->source);
    hpu_free(report->left_out);
    hpu_free(report);
    return status;
}
