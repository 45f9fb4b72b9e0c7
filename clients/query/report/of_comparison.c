/* The page of several streams, each compared with the first, or of the two parts of one. */
#include "base/log.h"
#include "clients/query/cli/commands.h"
#include "clients/query/report/gather.h"

static const struct hpu_page_question of_events[] = {
    {.key = "sizes", .command = "compare", .by = "batch-size"},
    {.key = "opcodes", .command = "compare", .by = "opcode"},
    {"luts", "compare", "lut", .bytes = 300000},
    {.key = NULL},
};

static const struct hpu_page_question of_spans[] = {
    {"names", "compare", "name", .bytes = 2400000},
    {"types", "compare", "type", .bytes = 300000},
    {"categories", "compare", "category", .bytes = 200000},
    {.key = NULL},
};

/* A gate that cannot judge gives an error and no table. The page is most needed then, so it says
 * why, over the comparison without the gate. */
static int add_verdict(struct hpu_page *page, struct hpu_error *err)
{
    static const struct hpu_page_question whole = {
        .key = "compare", .command = "compare", .bytes = 1200000};
    const struct hpu_request *given = &page->job->source->session->request;
    struct hpu_result result;
    struct hpu_request request;
    int verdict = hpu_page_fetch(page, &whole, &result, err);

    if (verdict == 0 && hpu_subcommand_is_judged(given))
        verdict = result.table_count > 0 ? hpu_subcommand_verdict(result.tables)
                                         : hpu_fail(err, "%s", page->missing.message);
    hpu_result_fini(&result);
    if (verdict >= 0 || err->fault != HPU_FAULT_FAILED || !(given->gate || given->strict))
        return verdict;

    const struct hpu_error reason = *err;
    hpu_page_request(page, &whole, &request);
    request.gate = request.strict = request.allow_unjudged = false;
    request.min_change_ns = request.min_change_cycles = HPU_NONE;
    if (hpu_page_ask(page, &(struct hpu_page_answer){.key = whole.key, .bytes = whole.bytes},
                     &request, err) < 0)
        return -1;
    hpu_page_put_text(&page->data.json, "unjudged", hpu_text_of(reason.message));
    hpu_log("%s", reason.message);
    return HPU_EXIT_FAILED;
}

int hpu_page_of_comparison(struct hpu_page *page, struct hpu_error *err)
{
    const struct hpu_export_source *source = page->job->source;
    const struct hpu_request *given = &source->session->request;
    const int verdict = add_verdict(page, err);
    bool events = true;

    for (size_t i = 0; i < source->stream_count; i++)
        events &= source->streams[i].hpu;
    if (given->gate)
        hpu_json_put_value(&page->data.json, "fail_above", hpu_real(given->fail_above));
    hpu_json_put_string(&page->data.json, "on", given->on);
    hpu_json_put_bool(&page->data.json, "split", hpu_request_splits(given));
    if (verdict < 0 || hpu_page_ask_all(page, events ? of_events : of_spans, err) < 0)
        return -1;
    return verdict;
}
