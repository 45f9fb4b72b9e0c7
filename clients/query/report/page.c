/* The page is page.html up to its data, which is one JSON object, and then the rest of page.html.
 * Each answer has a budget of bytes, and those add up to well under the 5 MB that are promised. */
#include "clients/query/report/page.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/version.h"
#include "clients/query/export/writers.h"
#include "clients/query/report/page_data.h"

#define TABLE_BYTES 100000
#define SPAN_TABLE_BYTES 500000
#define TIMELINE_BYTES 3400000 /* For all of them. */
#define EXPLANATION_BYTES 1000000
#define BATCH_BYTES 300000
#define BYTES_AN_INSTRUCTION 60 /* With its share of those two. */
#define MOST_TIMELINES 8
#define MOST_WARNINGS 40

/* scripts/make/report.mk names these files too, so that a change to one rebuilds this. */
#define EMBED(name, file)                                                       \
    __asm__(".pushsection .rodata\n" #name ":\n"                                \
            ".incbin \"clients/query/report/" file "\"\n.byte 0\n.popsection"); \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator. */

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_figures_css, "figures.css");
EMBED(page_format_js, "format.js");
EMBED(page_tables_js, "tables.js");
EMBED(page_charts_js, "charts.js");
EMBED(page_timeline_js, "timeline.js");
EMBED(page_hpu_js, "hpu.js");
EMBED(page_spans_js, "spans.js");
EMBED(page_js, "page.js");

#define STYLE_MARK "/* STYLE */"
#define DATA_MARK "\"DATA\""
#define SCRIPT_MARK "/* SCRIPT */"

struct question {
    const char *key, *command, *by, *sort;
    uint64_t rows;
    bool details;
};

static const struct question hpu_questions[] = {
    {"sizes", "latency", "batch-size"},
    {"opcodes", "latency", "opcode", "sum"},
    {"luts", "latency", "lut", "sum"},
    {"labels", "iops", "label", "sum", 200},
    {"fingerprints", "iops", "fingerprint", "sum", 200},
    {NULL},
};

static const struct question span_questions[] = {
    {"top", "top", .rows = 1000, .details = true},
    {"types", "summary", "type", "self", 500},
    {"categories", "summary", "category", "self", 200},
    {"tracks", "summary", "track", "self", 200},
    {"steps", "steps", .rows = 2000},
    {"epochs", "steps", "epoch", .rows = 1000},
    {NULL},
};

struct page {
    struct hpu_page_data data;
    struct hpu_export *job;
    struct hpu_error missing; /* Why answers that need the raw events are left out, if they are. */
};

/* Lifetime statistics outlive the raw events, and are still worth a page. */
static int tolerate(struct page *page, int status, const struct hpu_error *err)
{
    if (status == 0 || err->fault != HPU_FAULT_NO_CAPTURE)
        return status;
    page->missing = *err;
    return 0;
}

static int ask(struct page *page, const struct hpu_page_answer *what,
               const struct hpu_request *request, struct hpu_error *err)
{
    hpu_page_data_begin(&page->data, what);

    const int status =
        hpu_export_query(page->job, request, &hpu_page_data_receiver, &page->data, err);
    hpu_page_data_end(&page->data);
    return tolerate(page, status, err);
}

static int ask_all(struct page *page, const struct question *questions, size_t bytes,
                   struct hpu_error *err)
{
    for (const struct question *question = questions; question->key; question++) {
        struct hpu_request request;

        hpu_export_request(page->job, page->job->source->streams, question->command, &request);
        request.by = question->by;
        request.sort = question->sort;
        request.details = question->details;
        if (ask(page, &(struct hpu_page_answer){question->key, bytes, question->rows}, &request,
                err) < 0)
            return -1;
    }
    return 0;
}

/* An IOp that is too large to explain still has its timeline. */
static void note_unexplained(struct page *page, uint64_t iop, const struct hpu_error *why)
{
    struct hpu_export_source *source = page->job->source;

    hpu_json_put_string(&page->data.json, "unexplained", why->message);
    hpu_export_warn(source, source->streams, "unexplained", "IOp %" PRIu64 " is not explained: %s",
                    iop, why->message);
}

static int add_timeline(struct page *page, const struct hpu_table *iops, size_t row, size_t limit,
                        struct hpu_error *err)
{
    static const char *const batch_columns[] = {"size",         "cause", "service",
                                                "timeout_lost", "start", NULL};
    static const char *const instruction_columns[] = {"reltime", "latency", "opcode",
                                                      "args",    "unit",    NULL};
    const struct hpu_page_answer parts[] = {
        {"explain", EXPLANATION_BYTES, 100, "critical_segments"},
        {"batches", BATCH_BYTES, .columns = batch_columns},
        {"instructions", TIMELINE_BYTES, .columns = instruction_columns},
    };
    const uint64_t iop = hpu_table_count(iops, row, "iop");
    struct hpu_request request;

    hpu_json_open_object(&page->data.json, NULL);
    hpu_json_put_uint(&page->data.json, "iop", iop);
    for (size_t i = 0; i < HPU_COUNT(parts); i++) {
        const size_t used = hpu_page_data_size(&page->data);
        struct hpu_page_answer part = parts[i];

        hpu_export_request(page->job, page->job->source->streams, part.key, &request);
        request.iop = iop;
        request.since_wall_ns = request.until_wall_ns = HPU_NONE;
        request.since_time = request.until_time = HPU_NONE;
        request.details = i == 0;
        part.origin = hpu_table_count(iops, row, "start");
        part.bytes = HPU_MIN(part.bytes, limit - HPU_MIN(used, limit));
        if (ask(page, &part, &request, err) == 0)
            continue;
        if (i > 0 || err->fault != HPU_FAULT_LIMIT)
            return -1;
        note_unexplained(page, iop, err);
    }
    hpu_json_close(&page->data.json);
    return 0;
}

/* The slowest is always there, in part if need be. The next ones follow while they fit. */
static int add_timelines(struct page *page, const struct hpu_table *iops, struct hpu_error *err)
{
    const size_t limit = hpu_page_data_size(&page->data) + TIMELINE_BYTES;

    hpu_json_break(&page->data.json, 0);
    hpu_json_open_array(&page->data.json, "timelines");
    for (size_t row = 0; row < HPU_MIN(iops->row_count, MOST_TIMELINES); row++) {
        const uint64_t bytes = hpu_table_count(iops, row, "instructions") * BYTES_AN_INSTRUCTION;

        if (row > 0 && hpu_page_data_size(&page->data) + bytes > limit)
            break;
        if (add_timeline(page, iops, row, limit, err) < 0)
            return -1;
    }
    hpu_json_close(&page->data.json);
    return 0;
}

static int add_iops(struct page *page, struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_result result;

    hpu_export_request(page->job, page->job->source->streams, "iops", &request);
    request.sort = "span";
    request.limit = 500;
    if (hpu_export_fetch(page->job, &request, &result, err) < 0)
        return tolerate(page, -1, err);
    hpu_page_data_add(&page->data, &(struct hpu_page_answer){"iops", TABLE_BYTES}, result.tables);

    const int status = add_timelines(page, result.tables, err);
    hpu_result_fini(&result);
    return status;
}

static int add_causes(struct page *page, struct hpu_error *err)
{
    struct hpu_request request;
    struct hpu_result result;

    hpu_export_request(page->job, page->job->source->streams, "batches", &request);
    request.by = "cause";
    request.until_wall_ns = page->job->source->streams->until_wall_ns;
    request.until_record = page->job->source->streams->until_record;

    const int status = hpu_export_fetch(page->job, &request, &result, err);
    if (status == 0)
        hpu_page_data_add(&page->data, &(struct hpu_page_answer){"causes", TABLE_BYTES},
                          result.tables);
    hpu_result_fini(&result);
    return tolerate(page, status, err);
}

static int gather(struct page *page, struct hpu_error *err)
{
    const struct hpu_export_stream *stream = page->job->source->streams;
    struct hpu_request request;

    hpu_request_init(&request, "streams");
    request.streams = (struct hpu_list){{stream->name}, 1};
    if (ask(page, &(struct hpu_page_answer){"streams", TABLE_BYTES}, &request, err) < 0)
        return -1;
    if (!stream->hpu)
        return ask_all(page, span_questions, SPAN_TABLE_BYTES, err);
    if (ask_all(page, hpu_questions, TABLE_BYTES, err) < 0 || add_causes(page, err) < 0)
        return -1;
    return add_iops(page, err);
}

/* Appends the template from `from` up to a mark. */
static const char *put_until(struct hpu_buf *out, const char *from, const char *mark)
{
    const char *at = strstr(from, mark);

    hpu_buf_append(out, from, (size_t)(at - from));
    return at + strlen(mark);
}

static void put_data(const struct page *page, struct hpu_buf *out)
{
    const struct hpu_export_source *source = page->job->source;
    const struct hpu_request *request = &source->session->request;
    const bool filtered = hpu_request_has_range(request) || hpu_export_filters_spans(request);
    struct hpu_json_writer json = {out};

    hpu_json_open_object(&json, NULL);
    hpu_json_put_string(&json, "version", HPU_VERSION);
    hpu_json_put_uint(&json, "made", hpu_wall_ns() / HPU_MS);
    hpu_buf_printf(hpu_json_put(&json, "freq_mhz"), "%.10g", source->streams->freq_mhz);
    hpu_json_put_bool(&json, "filtered", filtered);
    hpu_json_put_uint(&json, "cut_texts", page->data.cut_texts);
    hpu_json_put_string(&json, "missing", page->missing.message);
    hpu_buf_append(out, page->data.answers.data, page->data.answers.size);
    hpu_json_break(&json, 0);
    hpu_json_open_array(&json, "strings");
    hpu_buf_append(out, page->data.quoted.data, page->data.quoted.size);
    hpu_json_close(&json);
}

int hpu_page_gather(struct hpu_export *job, struct hpu_error *err)
{
    struct page page = {.job = job};
    struct hpu_buf *out = &job->file.out;

    hpu_page_data_init(&page.data, job);

    const int status = gather(&page, err);
    const char *rest = put_until(out, page_html, STYLE_MARK);
    hpu_buf_puts(out, page_css);
    hpu_buf_puts(out, page_figures_css);
    put_until(out, rest, DATA_MARK);
    put_data(&page, out);
    hpu_page_data_fini(&page.data);
    return status;
}

void hpu_page_finish(struct hpu_export *job, const struct hpu_report_part *others, size_t count)
{
    const char *const scripts[] = {page_format_js, page_tables_js, page_charts_js, page_timeline_js,
                                   page_hpu_js,    page_spans_js,  page_js};
    const struct hpu_result *said = &job->source->said;
    struct hpu_buf *out = &job->file.out;
    struct hpu_json_writer json = {out, .depth = 1, .comma_due = true};

    hpu_json_break(&json, 0);
    hpu_json_put_uint(&json, "warning_count", said->warning_count);
    hpu_json_open_array(&json, "warnings");
    for (size_t i = 0; i < HPU_MIN(said->warning_count, MOST_WARNINGS); i++)
        hpu_page_put_text(&json, NULL, hpu_text_of(said->warnings[i].message));
    hpu_json_close(&json);
    hpu_json_break(&json, 0);
    hpu_json_open_array(&json, "files");
    for (const struct hpu_report_part *part = others; part < others + count; part++) {
        hpu_json_open_object(&json, NULL);
        hpu_json_put_string(&json, "name", part->name);
        hpu_json_put_uint(&json, "bytes", part->bytes);
        hpu_page_put_text(&json, "error", hpu_text_of(part->failed ? part->error.message : ""));
        hpu_json_close(&json);
    }
    hpu_json_close_to(&json, 0);

    const char *rest =
        put_until(out, strstr(page_html, DATA_MARK) + strlen(DATA_MARK), SCRIPT_MARK);
    for (size_t i = 0; i < HPU_COUNT(scripts); i++)
        hpu_buf_puts(out, scripts[i]);
    hpu_buf_puts(out, rest);
}
