/* The page of several streams, each compared with the first. */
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

int hpu_page_of_comparison(struct hpu_page *page, struct hpu_error *err)
{
    const struct hpu_export_source *source = page->job->source;
    const struct hpu_request *given = &source->session->request;
    struct hpu_result result;
    bool events = true;
    int verdict = HPU_EXIT_OK;

    for (size_t i = 0; i < source->stream_count; i++)
        events &= source->streams[i].hpu;
    if (hpu_page_fetch(
            page,
            &(struct hpu_page_question){.key = "compare", .command = "compare", .bytes = 1200000},
            &result, err) < 0)
        return -1;
    if (hpu_subcommand_is_judged(given) && result.table_count > 0)
        verdict = hpu_subcommand_verdict(result.tables);
    else if (hpu_subcommand_is_judged(given))
        verdict = hpu_fail(err, "%s", page->missing.message);
    hpu_result_fini(&result);
    if (given->gate)
        hpu_json_put_value(&page->data.json, "fail_above", hpu_real(given->fail_above));
    hpu_json_put_string(&page->data.json, "on", given->on);
    if (verdict < 0 || hpu_page_ask_all(page, events ? of_events : of_spans, err) < 0)
        return -1;
    return verdict;
}
