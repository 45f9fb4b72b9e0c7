#include "clients/query/report/gather.h"

void hpu_page_request(const struct hpu_page *page, const struct hpu_page_question *question,
                      struct hpu_request *request)
{
    const struct hpu_export_source *source = page->job->source;
    const struct hpu_request *given = &source->session->request;

    hpu_export_request(page->job, source->streams, question->command, request);
    if (given->streams.count > 1)
        request->streams = given->streams;
    request->by = question->by;
    request->sort = question->sort;
    request->details = question->details;
    if (question->by && strcmp(question->by, "batch-size") == 0)
        request->batch_size = given->batch_size;
    request->loaded |=
        source->session->files.count > 0 &&
        (strcmp(question->command, "history") == 0 || strcmp(question->command, "throughput") == 0);
    if (strcmp(question->command, "batches") == 0) {
        request->until_wall_ns = source->streams->until_wall_ns;
        request->until_record = source->streams->until_record;
    }
    if (strcmp(question->command, "compare") != 0)
        return;
    request->brief = true;
    request->on = given->on;
    request->split_wall_ns = given->split_wall_ns;
    request->split_time = given->split_time;
    request->split_age_ns = given->split_age_ns;
    if (question->by)
        return;
    request->pair = given->pair;
    request->gate = given->gate;
    request->fail_above = given->fail_above;
    request->strict = given->strict;
    request->allow_unjudged = given->allow_unjudged;
    request->min_change_ns = given->min_change_ns;
    request->min_change_cycles = given->min_change_cycles;
}

/* Lifetime statistics outlive the raw events, and are still worth a page. */
static int note_missing_capture(struct hpu_page *page, const struct hpu_error *err)
{
    if (err->fault != HPU_FAULT_NO_CAPTURE)
        return -1;
    page->missing = *err;
    return 0;
}

int hpu_page_ask(struct hpu_page *page, const struct hpu_page_answer *what,
                 const struct hpu_request *request, struct hpu_error *err)
{
    hpu_page_data_begin(&page->data, what);

    const int status =
        hpu_export_query(page->job, request, &hpu_page_data_receiver, &page->data, err);
    hpu_page_data_end(&page->data);
    return status < 0 ? note_missing_capture(page, err) : 0;
}

static struct hpu_page_answer answer_to(const struct hpu_page_question *question)
{
    return (struct hpu_page_answer){.key = question->key,
                                    .bytes =
                                        question->bytes ? question->bytes : HPU_PAGE_TABLE_BYTES,
                                    .rows = question->rows};
}

int hpu_page_ask_all(struct hpu_page *page, const struct hpu_page_question *questions,
                     struct hpu_error *err)
{
    for (const struct hpu_page_question *question = questions; question->key; question++) {
        const struct hpu_page_answer what = answer_to(question);
        struct hpu_request request;

        hpu_page_request(page, question, &request);
        if (hpu_page_ask(page, &what, &request, err) < 0)
            return -1;
    }
    return 0;
}

int hpu_page_fetch(struct hpu_page *page, const struct hpu_page_question *question,
                   struct hpu_result *result, struct hpu_error *err)
{
    const struct hpu_page_answer what = answer_to(question);
    struct hpu_request request;

    hpu_page_request(page, question, &request);
    if (question->sort && question->rows) /* The daemon then keeps only the first as it sorts. */
        request.limit = question->rows;
    if (hpu_export_fetch(page->job, &request, result, err) < 0)
        return note_missing_capture(page, err);
    hpu_page_data_add(&page->data, &what, result->tables, result->table_count);
    return 0;
}
