#include "clients/query/report/page.h"

#include "base/clock.h"
#include "base/version.h"
#include "clients/common/render/quote.h"
#include "clients/query/export/writers.h"
#include "clients/query/report/inputs.h"
#include "clients/query/report/template.h"

#define MOST_WARNINGS 40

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
    hpu_template_put_start(out, NULL);
    put_data(&page, out);
    hpu_gain_search_fini(&page.search);
    hpu_buf_fini(&page.answers);
    hpu_buf_fini(&page.facts);
    return status;
}

void hpu_page_finish(struct hpu_export *job, const struct hpu_report_part *others, size_t count,
                     const char *left_out)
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
    hpu_json_put_string(&json, "files_left_out", left_out);
    hpu_json_open_array(&json, "files");
    for (const struct hpu_report_part *part = others; part < others + count; part++) {
        if (part->left_out)
            continue;
        hpu_json_open_object(&json, NULL);
        hpu_json_put_string(&json, "name", part->name);
        hpu_json_put_uint(&json, "bytes", part->bytes);
        hpu_json_put_string(&json, "error", part->failed ? part->error.message : "");
        hpu_json_close(&json);
    }
    hpu_json_close_to(&json, 0);
    hpu_template_put_end(out, NULL);
}

/* It has an input for each file, or else one with no name, for any stream of the daemon's. */
void hpu_page_put_live(struct hpu_buf *out, const struct hpu_session *session,
                       const struct hpu_gain_options *options, const char *nonce)
{
    struct hpu_json_writer json = {.out = out};

    hpu_template_put_start(out, nonce);
    hpu_json_open_object(&json, NULL);
    hpu_json_put_string(&json, "version", HPU_VERSION);
    hpu_json_put_bool(&json, "live", true);
    hpu_json_put_bool(&json, "of_files", session->files.count > 0);
    hpu_json_put_value(&json, "freq_mhz", hpu_real(session->request.params.freq_mhz));
    hpu_json_put_string(&json, "params", options->params);
    hpu_json_open_array(&json, "inputs");
    for (size_t i = 0; i < HPU_MAX(session->files.count, 1); i++)
        hpu_page_put_input(&json, session, session->files.count ? session->file_streams[i] : "");
    hpu_json_close_to(&json, 0);
    hpu_template_put_end(out, nonce);
}
