/* The page of one stream of HPU events: its tables, and a timeline for the IOps that stand out in
 * them. */
#include <inttypes.h>
#include <stdio.h>

#include "clients/query/report/gather.h"

#define TIMELINE_BYTES 3400000  /* For all of them. */
#define BYTES_AN_INSTRUCTION 70 /* With its share of the explanation. */
#define EXPLAIN_TABLES 4        /* Timeouts, advice, segments and batches. */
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
    {.text = "throughput"},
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

struct timeline {
    struct hpu_page *page;
    size_t limit; /* For the size of the page's answers, if this were its only timeline. */
    struct hpu_request subject;
    char question[64]; /* The latest. */
};

/* All of the IOp, though a range may have chosen it by a part. */
static void select_iop(struct timeline *timeline, uint64_t iop)
{
    struct hpu_export *job = timeline->page->job;
    struct hpu_request *request = &timeline->subject;

    hpu_export_request(job, job->source->streams, "iops", request);
    request->iop = iop;
    request->since_wall_ns = request->until_wall_ns = HPU_NONE;
    request->since_age_ns = request->until_age_ns = HPU_NONE;
    request->loaded = false;
    request->since_time = request->until_time = HPU_NONE;
}

static const char *question_about(struct timeline *timeline, const char *start)
{
    snprintf(timeline->question, sizeof timeline->question, "%siop=%" PRIu64, start,
             timeline->subject.iop);
    return timeline->question;
}

/* It may take one of so many `shares` of the room that is left, which its large `tables` divide. */
static int add_part(struct timeline *timeline, const char *start, unsigned shares, unsigned tables,
                    struct hpu_result *result, struct hpu_error *err)
{
    const size_t left =
        timeline->limit - HPU_MIN(timeline->page->answers.size, timeline->limit - 4);
    const struct hpu_page_question question = {.text = question_about(timeline, start),
                                               .bytes = left / shares,
                                               .parts = tables,
                                               .base = &timeline->subject,
                                               .keeps_warnings = true};

    return hpu_page_ask(timeline->page, &question, result, err);
}

/* An IOp that is too large to explain still has its timeline, with the batches that count for it.
 */
static int add_explanation(struct timeline *timeline, struct hpu_params *params,
                           struct hpu_error *err)
{
    struct hpu_export_source *source = timeline->page->job->source;
    struct hpu_result explained;
    bool has_batches = false;

    if (add_part(timeline, "explain?details=true&", 2, EXPLAIN_TABLES, &explained, err) < 0) {
        if (err->fault != HPU_FAULT_LIMIT)
            return -1;
        hpu_page_save_error(timeline->page, timeline->question, err);
        hpu_export_warn(source, source->streams, "unexplained",
                        "IOp %" PRIu64 " is not explained: %s", timeline->subject.iop,
                        err->message);
    }
    *params = hpu_gain_params(&explained);
    for (size_t i = 0; i < explained.table_count; i++)
        has_batches |= strcmp(explained.tables[i].heading.name, "batches") == 0;
    hpu_result_fini(&explained);
    return has_batches ? 0 : add_part(timeline, "batches?", 4, 1, NULL, err);
}

static int add_timeline(struct timeline *timeline, const struct hpu_page_answer *iop,
                        struct hpu_error *err)
{
    struct hpu_page *page = timeline->page;
    struct hpu_params params;

    timeline->limit = page->answers.size + TIMELINE_BYTES;
    hpu_page_save(page, question_about(timeline, "iops?"), &iop->json);
    if (add_explanation(timeline, &params, err) < 0)
        return -1;
    if (page->search.options->optimize_ns > 0) {
        struct hpu_buf gain = {0};

        hpu_gain_put(&gain, &page->search, &timeline->subject, iop->result.tables, &params);
        hpu_page_save(page, question_about(timeline, "optimize?"), &gain);
        hpu_buf_fini(&gain);
    }
    return add_part(timeline, "instructions?", 1, 1, NULL, err);
}

/* The first is always there, in part if need be. The others are there if they fit, and are never
 * cut to fit. A queued IOp's explanation holds others' work, so its size is known only afterwards.
 */
static int add_timelines(struct hpu_page *page, const struct choice *choice, struct hpu_error *err)
{
    const size_t limit = page->answers.size + TIMELINE_BYTES;
    struct timeline timeline = {.page = page};
    bool is_first = true, is_full = false;
    struct hpu_page_answer iop = {.bytes = HPU_MIB, .table_bytes = HPU_MIB, .keeps_rows = true};
    int status = 0;

    hpu_json_open_array(&page->facts_json, "drawn");
    for (size_t i = 0; status == 0 && i < choice->count && !is_full; i++) {
        const size_t size = page->answers.size;

        select_iop(&timeline, choice->iops[i]);
        if (hpu_page_answer_fetch(&iop, &page->job->client, &timeline.subject, err) < 0) {
            status = err->fault == HPU_FAULT_NO_CAPTURE ? 0 : -1;
            continue;
        }
        if (iop.result.table_count == 0 || iop.result.tables->row_count == 0)
            continue;

        const uint64_t instructions = hpu_table_count(iop.result.tables, 0, "instructions");
        if (!is_first && size + instructions * BYTES_AN_INSTRUCTION > limit)
            continue;
        status = add_timeline(&timeline, &iop, err);
        is_full = page->answers.size > limit;
        if (is_full && !is_first)
            page->answers.size = size;
        else
            hpu_json_put_uint(&page->facts_json, NULL, choice->iops[i]);
        is_first = false;
    }
    hpu_json_close(&page->facts_json);
    hpu_page_answer_fini(&iop);
    return status;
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
    return status < 0 ? -1 : add_timelines(page, &choice, err);
}
