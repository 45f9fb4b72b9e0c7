/* The page of one stream of HPU events: its tables, and a timeline for the IOps that stand out in
 * them. */
#include <inttypes.h>

#include "clients/query/report/gain.h"

#define TIMELINE_BYTES 3400000  /* For all of them. */
#define SECTION_BYTES 800000    /* Of an explanation. */
#define BYTES_AN_INSTRUCTION 70 /* With its share of the explanation. */
#define MOST_TIMELINES 48
#define SLOWEST_FIRST 4
#define SPIKES 16
#define FROM_EACH_TABLE 8

enum { IOPS, LABELS, FINGERPRINTS, HISTORY, LEADS };

/* The tables that name IOps. */
static const struct hpu_page_question leads[LEADS] = {
    [IOPS] = {.key = "iops", .command = "iops", .sort = "span", .rows = 500},
    [LABELS] = {.key = "labels", .command = "iops", .by = "label", .sort = "sum", .rows = 200},
    [FINGERPRINTS] =
        {.key = "fingerprints", .command = "iops", .by = "fingerprint", .sort = "sum", .rows = 200},
    [HISTORY] = {.key = "history", .command = "history"},
};

static const struct hpu_page_question questions[] = {
    {.key = "throughput", .command = "throughput"},
    {.key = "sizes", .command = "latency", .by = "batch-size"},
    {.key = "causes", .command = "batches", .by = "cause"},
    {.key = "opcodes", .command = "latency", .by = "opcode", .sort = "sum"},
    {.key = "luts", .command = "latency", .by = "lut", .sort = "sum"},
    {.key = NULL},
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

/* All of the IOp, though a range may have chosen it by a part. */
static void request_about(const struct hpu_page *page, const char *command, uint64_t iop,
                          struct hpu_request *request)
{
    hpu_export_request(page->job, page->job->source->streams, command, request);
    request->iop = iop;
    request->batch_size = HPU_NONE;
    request->since_wall_ns = request->until_wall_ns = HPU_NONE;
    request->since_age_ns = request->until_age_ns = HPU_NONE;
    request->loaded = false;
    request->since_time = request->until_time = HPU_NONE;
}

static int add_part(struct hpu_page *page, const struct hpu_table *iop, struct hpu_page_answer part,
                    size_t limit, struct hpu_error *err)
{
    struct hpu_request request;

    request_about(page, part.key, hpu_table_count(iop, 0, "iop"), &request);
    request.details = strcmp(part.key, "explain") == 0;
    part.origin = hpu_table_count(iop, 0, "start");
    part.bytes = HPU_MIN(part.bytes, limit - HPU_MIN(hpu_page_data_size(&page->data), limit));
    part.keeps_warnings = true;
    return hpu_page_ask(page, &part, &request, err);
}

/* An IOp that is too large to explain still has its timeline. */
static int add_explanation(struct hpu_page *page, const struct hpu_table *iop, size_t limit,
                           struct hpu_page_answer part, struct hpu_error *err)
{
    struct hpu_export_source *source = page->job->source;

    if (add_part(page, iop, part, limit, err) == 0)
        return 0;
    if (err->fault != HPU_FAULT_LIMIT)
        return -1;
    hpu_json_put_string(&page->data.json, "unexplained", err->message);
    hpu_export_warn(source, source->streams, "unexplained", "IOp %" PRIu64 " is not explained: %s",
                    hpu_table_count(iop, 0, "iop"), err->message);
    return 0;
}

static int add_timeline(struct hpu_page *page, const struct hpu_table *iop, size_t limit,
                        struct hpu_error *err)
{
    static const char *const batch_columns[] = {"iop",   "size",    "cause",        "reltime",
                                                "start", "service", "timeout_lost", NULL};
    static const char *const instruction_columns[] = {"reltime", "latency", "opcode",
                                                      "args",    "unit",    NULL};
    struct hpu_page_sought sought = {.section = "batches"};
    struct hpu_request subject;

    hpu_json_open_object(&page->data.json, NULL);
    hpu_page_data_add(&page->data,
                      &(struct hpu_page_answer){.key = "iop", .bytes = HPU_PAGE_TABLE_BYTES}, iop,
                      1);
    if (add_explanation(page, iop, limit,
                        (struct hpu_page_answer){.key = "explain",
                                                 .bytes = TIMELINE_BYTES,
                                                 .table_bytes = SECTION_BYTES,
                                                 .sought = &sought},
                        err) < 0)
        return -1;
    /* Without that section, only the batches that count for this IOp can be had. */
    if (!sought.has_section &&
        add_part(page, iop,
                 (struct hpu_page_answer){
                     .key = "batches", .bytes = SECTION_BYTES, .columns = batch_columns},
                 limit, err) < 0)
        return -1;
    request_about(page, "events", hpu_table_count(iop, 0, "iop"), &subject);
    if (page->options->optimize_ns > 0)
        hpu_page_add_gain(page, &subject, iop, &sought.params);
    if (add_part(page, iop,
                 (struct hpu_page_answer){.key = "instructions",
                                          .bytes = TIMELINE_BYTES,
                                          .columns = instruction_columns},
                 limit, err) < 0)
        return -1;
    hpu_json_close(&page->data.json);
    return 0;
}

/* The first is always there, in part if need be. The others are if they fit. */
static int add_timelines(struct hpu_page *page, const struct choice *choice, struct hpu_error *err)
{
    const size_t limit = hpu_page_data_size(&page->data) + TIMELINE_BYTES;
    int status = 0;

    hpu_json_break(&page->data.json, 0);
    hpu_json_open_array(&page->data.json, "timelines");
    for (size_t i = 0; status == 0 && i < choice->count && hpu_page_data_size(&page->data) < limit;
         i++) {
        struct hpu_request request;
        struct hpu_result iop = {0};

        request_about(page, "iops", choice->iops[i], &request);
        if (hpu_export_query(page->job, &request, &hpu_result_receiver, &iop, err) < 0) {
            status = err->fault == HPU_FAULT_NO_CAPTURE ? 0 : -1;
        } else if (iop.table_count > 0 && iop.tables->row_count > 0) {
            const uint64_t bytes =
                hpu_table_count(iop.tables, 0, "instructions") * BYTES_AN_INSTRUCTION;

            if (i == 0 || hpu_page_data_size(&page->data) + bytes <= limit)
                status = add_timeline(page, iop.tables, limit, err);
        }
        hpu_result_fini(&iop);
    }
    hpu_json_close(&page->data.json);
    return status;
}

int hpu_page_of_events(struct hpu_page *page, struct hpu_error *err)
{
    struct hpu_export_source *source = page->job->source;
    struct hpu_result answers[LEADS] = {0};
    struct choice choice = {0};
    int status = hpu_page_ask_all(page, questions, err);

    for (size_t i = 0; status == 0 && i < LEADS; i++)
        status = hpu_page_fetch(page, &leads[i], &answers[i], err);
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
