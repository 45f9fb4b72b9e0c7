/* The page of one stream of HPU events: its tables, and a timeline for the IOps that stand out in
 * them. */
#include "clients/query/report/timelines.h"

#define MOST_TIMELINES 48
#define SLOWEST_FIRST 4
#define SPIKES 16
#define FROM_EACH_TABLE 8

enum { IOPS, LABELS, FINGERPRINTS, HISTORY, LEADS };

/* The tables that name IOps. */
static const struct hpu_page_question leads[LEADS] = {
    [IOPS] = {.text = "iops?limit=500&sort=span"},
    [LABELS] = {.text = "iops?by=label&limit=200&sort=sum"},
    [FINGERPRINTS] = {.text = "iops?by=fingerprint&limit=200&sort=sum"},
    [HISTORY] = {.text = "history"},
};

static const struct hpu_page_question questions[] = {
    {.text = "throughput", .keeps_warnings = true},
    {.text = "incidents"},
    {.text = "latency?by=batch-size"},
    {.text = "batches?by=cause"},
    {.text = "latency?by=opcode&sort=sum"},
    {.text = "latency?by=lut&sort=sum"},
    {.text = NULL},
};

struct choice {
    uint64_t iops[MOST_TIMELINES]; /* The most wanted first. */
    size_t count;
};

static bool is_new(const struct choice *choice, struct hpu_value iop)
{
    for (size_t i = 0; iop.kind == HPU_UINT && i < choice->count; i++)
        if (choice->iops[i] == iop.uint)
            return false;
    return iop.kind == HPU_UINT;
}

static void choose(struct choice *choice, struct hpu_value iop)
{
    if (is_new(choice, iop) && choice->count < MOST_TIMELINES)
        choice->iops[choice->count++] = iop.uint;
}

static void choose_first(struct choice *choice, const struct hpu_result *answer, const char *column,
                         size_t rows)
{
    for (size_t row = 0; answer->table_count > 0 && row < rows; row++)
        choose(choice, hpu_table_cell(answer->tables, row, column));
}

/* The slowest IOps of the steps that stand highest. */
static void choose_spikes(struct choice *choice, const struct hpu_result *history)
{
    const struct hpu_table *steps = history->tables;

    for (size_t rank = 0; history->table_count > 0 && rank < SPIKES; rank++) {
        size_t best = steps->row_count;

        for (size_t row = 0; row < steps->row_count; row++)
            if (is_new(choice, hpu_table_cell(steps, row, "slowest")) &&
                hpu_table_count(steps, row, "span_max") > hpu_table_count(steps, best, "span_max"))
                best = row;
        choose(choice, hpu_table_cell(steps, best, "slowest"));
    }
}

int hpu_page_of_events(struct hpu_page *page, struct hpu_error *err)
{
    struct hpu_export_source *source = page->job->source;
    struct hpu_result answers[LEADS] = {0};
    struct choice choice = {0};
    int status = hpu_page_ask_all(page, questions, err);

    for (size_t i = 0; status == 0 && i < LEADS; i++)
        status = hpu_page_ask(page, &leads[i], &answers[i], err);
    if (answers[HISTORY].table_count > 0) /* Its events may have outlived the others. */
        choose(&choice, hpu_table_total(answers[HISTORY].tables, "slowest"));
    choose_first(&choice, &answers[IOPS], "iop", SLOWEST_FIRST);
    choose_first(&choice, &answers[LABELS], "slowest", FROM_EACH_TABLE);
    choose_first(&choice, &answers[FINGERPRINTS], "slowest", FROM_EACH_TABLE);
    choose_spikes(&choice, &answers[HISTORY]);
    choose_first(&choice, &answers[IOPS], "iop", MOST_TIMELINES);
    for (size_t i = 0; i < LEADS; i++)
        hpu_result_fini(&answers[i]);
    if (status == 0 && choice.count == 0 && hpu_request_has_range(&source->session->request))
        hpu_export_warn(source, source->streams, "no-iop", "no stored IOp lies in the range");
    return status < 0 ? -1 : hpu_page_add_timelines(page, choice.iops, choice.count, err);
}
