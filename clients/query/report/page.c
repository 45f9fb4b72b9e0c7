/* The page is page.html up to its data, which is one JSON object, and then the rest of page.html.
 */
#include "clients/query/report/page.h"

#include "base/clock.h"
#include "base/version.h"
#include "clients/common/render/quote.h"
#include "clients/query/export/writers.h"
#include "clients/query/report/inputs.h"

#define MOST_WARNINGS 40

/* Joins files into one string. scripts/make/report.mk rebuilds this when one changes. */
#define EMBED(name, files)                                                                \
    __asm__(".pushsection .rodata\n" #name ":\n.irp file," files "\n"                     \
            ".incbin \"clients/query/report/page/\\file\"\n.endr\n.byte 0\n.popsection"); \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator. */

EMBED(page_html, "page.html");
EMBED(page_style, "page.css,figures.css,tables.css");
EMBED(page_script,
      /* Tools, */
      "data.js,questions.js,state.js,places.js,format.js,dom.js,focus.js,names.js,cells.js,"
      "search.js,tables.js,bars.js,columns.js,lanes.js,painter.js,gestures.js,timeline.js,"
      /* an HPU stream, */
      "slices.js,advice.js,gain.js,budgets.js,explanation.js,spread.js,timelines.js,iop.js,"
      "batches.js,history.js,hpu.js,"
      /* the other reports, and the page. */
      "spans.js,ranks.js,compare.js,gate.js,cluster.js,about.js,page.js");

#define STYLE_MARK "/* STYLE */"
#define DATA_MARK "\"DATA\""
#define SCRIPT_MARK "/* SCRIPT */"

static int gather(struct hpu_page *page, struct hpu_error *err)
{
    const struct hpu_export_source *source = page->job->source;
    struct hpu_request request;
    const struct hpu_page_question streams = {.text = "streams", .base = &request};

    hpu_request_init(&request, "streams");
    for (size_t i = 0; i < source->stream_count; i++)
        request.streams.items[request.streams.count++] = source->streams[i].name;
    if (hpu_page_ask(page, &streams, NULL, err) < 0)
        return -1;
    if (source->session->cluster)
        return hpu_page_of_cluster(page, err);
    if (source->session->request.streams.count > 1 || hpu_request_splits(&source->session->request))
        return hpu_page_of_comparison(page, err);
    return source->streams->hpu ? hpu_page_of_events(page, err) : hpu_page_of_spans(page, err);
}

/* Appends the template from `from` up to a mark. */
static const char *put_until(struct hpu_buf *out, const char *from, const char *mark)
{
    const char *at = strstr(from, mark);

    hpu_buf_append(out, from, (size_t)(at - from));
    return at + strlen(mark);
}

static void put_data(const struct hpu_page *page, struct hpu_buf *out)
{
    const struct hpu_export_source *source = page->job->source;
    const struct hpu_request *request = &source->session->request;
    const bool filtered = hpu_request_has_range(request) || hpu_export_filters_spans(request);
    struct hpu_json_writer json = {.out = out};

    hpu_json_open_object(&json, NULL);
    hpu_json_put_string(&json, "version", HPU_VERSION);
    hpu_json_put_uint(&json, "made", hpu_wall_ns() / HPU_MS);
    hpu_buf_printf(hpu_json_put(&json, "freq_mhz"), "%.10g", source->streams->freq_mhz);
    hpu_json_put_bool(&json, "filtered", filtered);
    hpu_json_put_value(&json, "batch_size", hpu_uint(request->batch_size));
    hpu_json_put_string(&json, "params", page->search.options->params);
    hpu_page_put_filters(&json, request);
    hpu_json_open_array(&json, "inputs");
    for (size_t i = 0; i < source->stream_count; i++)
        hpu_page_put_input(&json, source->session, source->streams[i].name);
    hpu_json_close(&json);
    hpu_buf_append(out, page->facts.data, page->facts.size);
    hpu_json_open_object(&json, "answers");
    hpu_buf_append(out, page->answers.data, page->answers.size);
    hpu_json_close(&json);
}

int hpu_page_gather(struct hpu_export *job, const struct hpu_gain_options *options,
                    struct hpu_error *err)
{
    struct hpu_page page = {.job = job,
                            .search = {.options = options, .client = &job->client},
                            .answers_json = {.out = &page.answers, .depth = 2},
                            .facts_json = {.out = &page.facts, .depth = 1, .comma_due = true}};
    struct hpu_buf *out = &job->file.out;

    const int status = gather(&page, err);
    const char *rest = put_until(out, page_html, STYLE_MARK);
    hpu_buf_puts(out, page_style);
    put_until(out, rest, DATA_MARK);
    put_data(&page, out);
    hpu_buf_fini(&page.answers);
    hpu_buf_fini(&page.facts);
    return status;
}

void hpu_page_finish(struct hpu_export *job, const struct hpu_report_part *others, size_t count)
{
    const struct hpu_result *said = &job->source->said;
    struct hpu_buf *out = &job->file.out;
    struct hpu_json_writer json = {.out = out, .depth = 1, .comma_due = true};

    hpu_json_break(&json, 0);
    hpu_json_put_uint(&json, "warning_count", said->warning_count);
    hpu_json_open_array(&json, "warnings");
    for (size_t i = 0; i < HPU_MIN(said->warning_count, MOST_WARNINGS); i++)
        hpu_json_put_string(&json, NULL, said->warnings[i].message);
    hpu_json_close(&json);
    hpu_json_break(&json, 0);
    hpu_json_open_array(&json, "files");
    for (const struct hpu_report_part *part = others; part < others + count; part++) {
        hpu_json_open_object(&json, NULL);
        hpu_json_put_string(&json, "name", part->name);
        hpu_json_put_uint(&json, "bytes", part->bytes);
        hpu_json_put_string(&json, "error", part->failed ? part->error.message : "");
        hpu_json_close(&json);
    }
    hpu_json_close_to(&json, 0);

    const char *rest =
        put_until(out, strstr(page_html, DATA_MARK) + strlen(DATA_MARK), SCRIPT_MARK);
    hpu_buf_puts(out, page_script);
    hpu_buf_puts(out, rest);
}
