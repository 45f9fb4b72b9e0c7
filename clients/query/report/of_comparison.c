/* The page of several streams, each compared with the first, or of the two parts of one. */
#include "base/log.h"
#include "clients/common/render/quote.h"
#include "clients/query/cli/commands.h"
#include "clients/query/report/gather.h"

static const struct hpu_page_question of_events[] = {
    {.text = "compare?by=batch-size"},
    {.text = "compare?by=opcode"},
    {.text = "compare?by=lut", .bytes = 300000},
    {.text = NULL},
};

static const struct hpu_page_question of_spans[] = {
    {.text = "compare?by=name", .bytes = 2400000},
    {.text = "compare?by=type", .bytes = 300000},
    {.text = "compare?by=category", .bytes = 200000},
    {.text = NULL},
};

/* A gate that cannot judge gives an error and no table. The page is most needed then, so it says
 * why, over the comparison without the gate. */
static int add_verdict(struct hpu_page *page, struct hpu_error *err)
{
    struct hpu_request base;
    const struct hpu_page_question whole = {.text = "compare", .bytes = 1200000, .base = &base};
    const struct hpu_request *given = &page->job->source->session->request;
    struct hpu_result result;

    hpu_page_base(page, whole.text, &base);

    int verdict = hpu_page_ask(page, &whole, &result, err);
    if (verdict == 0 && hpu_subcommand_is_judged(given)) {
        err->fault = HPU_FAULT_FAILED; /* Without a table, `err` says why. */
        verdict = result.table_count > 0 ? hpu_subcommand_verdict(result.tables) : -1;
    }
    hpu_result_fini(&result);
    if (verdict >= 0 || err->fault != HPU_FAULT_FAILED || !(given->gate || given->strict))
        return verdict;

    const struct hpu_error reason = *err;
    base.gate = base.strict = base.allow_unjudged = false;
    base.min_change_ns = base.min_change_cycles = HPU_NONE;
    if (hpu_page_ask(page, &whole, NULL, err) < 0)
        return -1;
    hpu_json_put_string(&page->facts_json, "unjudged", reason.message);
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
        hpu_json_put_value(&page->facts_json, "fail_above", hpu_real(given->fail_above));
    hpu_json_put_string(&page->facts_json, "on", given->on);
    hpu_json_put_bool(&page->facts_json, "split", hpu_request_splits(given));
    if (verdict < 0 || hpu_page_ask_all(page, events ? of_events : of_spans, err) < 0)
        return -1;
    return verdict;
}
