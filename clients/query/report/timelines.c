/* Each question about an IOp costs the daemon a short replay, so a few threads fetch timelines
 * ahead, on connections of their own, as far as those are likely to fit. The page's thread takes
 * them in order, decides which do fit, fetches any that it still lacks, and optimises their
 * programs. So the page is the same however far ahead the others are. */
#include "clients/query/report/timelines.h"

#include <inttypes.h>
#include <stdio.h>

#define TIMELINE_BYTES 3400000  /* For all of them. */
#define BYTES_AN_INSTRUCTION 70 /* With its share of the explanation. */
#define EXPLAIN_TABLES 4        /* Timeouts, advice, segments and batches. */
#define FETCHERS 3

struct timeline {
    struct hpu_page page; /* With only this timeline's answers. */
    struct hpu_request subject;
    char question[64]; /* The latest. */

    struct hpu_page_answer iop;
    size_t likely_bytes; /* 0 if the IOp is not stored. */
    struct hpu_params params;
    bool fetched, failed;
    struct hpu_error error;
    bool ready; /* For the page's thread. Under the lock. */
};

struct timelines {
    struct hpu_page *page;
    struct timeline *items;
    size_t count;

    atomic_size_t next;    /* That a fetcher takes. */
    atomic_size_t claimed; /* Bytes that they have fetched, or are likely to. */
    pthread_mutex_t lock;
    pthread_cond_t progress;
};

/* All of the IOp, though a range may have chosen it by a part. */
static void select_iop(const struct hpu_export *job, uint64_t iop, struct hpu_request *request)
{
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
    const size_t left = TIMELINE_BYTES - HPU_MIN(timeline->page.answers.size, TIMELINE_BYTES - 4);
    const struct hpu_page_question question = {.text = question_about(timeline, start),
                                               .bytes = left / shares,
                                               .parts = tables,
                                               .base = &timeline->subject,
                                               .keeps_warnings = true};

    return hpu_page_ask(&timeline->page, &question, result, err);
}

/* An IOp that is too large to explain still has its timeline, with the batches that count for it.
 */
static int add_explanation(struct timeline *timeline, struct hpu_error *err)
{
    struct hpu_export_source *source = timeline->page.job->source;
    struct hpu_result explained;
    bool has_batches = false;

    if (add_part(timeline, "explain?details=true&", 2, EXPLAIN_TABLES, &explained, err) < 0) {
        if (err->fault != HPU_FAULT_LIMIT)
            return -1;
        hpu_page_save_error(&timeline->page, timeline->question, err);
        hpu_export_warn(source, source->streams, "unexplained",
                        "IOp %" PRIu64 " is not explained: %s", timeline->subject.iop,
                        err->message);
    }
    timeline->params = hpu_gain_params(&explained);
    for (size_t i = 0; i < explained.table_count; i++)
        has_batches |= strcmp(explained.tables[i].heading.name, "batches") == 0;
    hpu_result_fini(&explained);
    return has_batches ? 0 : add_part(timeline, "batches?", 4, 1, NULL, err);
}

static void fetch_row(struct timeline *timeline, struct hpu_export *job)
{
    const struct hpu_result *result = &timeline->iop.result;

    if (hpu_export_connect(job, &timeline->error) < 0 ||
        hpu_page_answer_fetch(&timeline->iop, &job->client, &timeline->subject, &timeline->error) <
            0)
        timeline->failed = timeline->error.fault != HPU_FAULT_NO_CAPTURE;
    else if (result->table_count > 0 && result->tables->row_count > 0)
        timeline->likely_bytes =
            1 + hpu_table_count(result->tables, 0, "instructions") * BYTES_AN_INSTRUCTION;
}

static void fetch_answers(struct timeline *timeline, struct hpu_export *job)
{
    struct hpu_page *page = &timeline->page;

    *page = (struct hpu_page){
        .job = job, .answers_json = {.out = &page->answers, .depth = 2, .comma_due = true}};
    hpu_page_save(page, question_about(timeline, "iops?"), &timeline->iop.json);
    timeline->failed = add_explanation(timeline, &timeline->error) < 0 ||
                       add_part(timeline, "instructions?", 1, 1, NULL, &timeline->error) < 0;
    timeline->fetched = true;
}

static void *fetch_ahead(void *argument)
{
    struct timelines *timelines = argument;
    struct hpu_export job;

    hpu_export_init(&job, timelines->page->job->source);
    for (size_t i; (i = timelines->next++) < timelines->count;) {
        struct timeline *timeline = &timelines->items[i];

        fetch_row(timeline, &job);

        const size_t before = atomic_fetch_add(&timelines->claimed, timeline->likely_bytes);
        if (timeline->likely_bytes > 0 && before + timeline->likely_bytes <= TIMELINE_BYTES)
            fetch_answers(timeline, &job);
        timelines->claimed += timeline->page.answers.size - timeline->likely_bytes;
        pthread_mutex_lock(&timelines->lock);
        timeline->ready = true;
        pthread_cond_signal(&timelines->progress);
        pthread_mutex_unlock(&timelines->lock);
    }
    hpu_export_fini(&job);
    return NULL;
}

static void await(struct timelines *timelines, const struct timeline *timeline)
{
    pthread_mutex_lock(&timelines->lock);
    while (!timeline->ready)
        pthread_cond_wait(&timelines->progress, &timelines->lock);
    pthread_mutex_unlock(&timelines->lock);
}

static void add_to_page(struct hpu_page *page, struct timeline *timeline)
{
    struct hpu_buf gain = {0};

    hpu_buf_append(&page->answers, timeline->page.answers.data, timeline->page.answers.size);
    if (page->search.options->optimize_ns == 0)
        return;
    hpu_gain_put(&gain, &page->search, &timeline->subject, timeline->iop.result.tables,
                 &timeline->params);
    hpu_page_save(page, question_about(timeline, "optimize?"), &gain);
    hpu_buf_fini(&gain);
}

/* A queued IOp's explanation holds others' work, so its size is known only afterwards. */
static int add_those_that_fit(struct timelines *timelines, struct hpu_error *err)
{
    struct hpu_page *page = timelines->page;
    const size_t start = page->answers.size, limit = start + TIMELINE_BYTES;
    bool is_full = false;

    for (size_t i = 0; i < timelines->count && !is_full; i++) {
        struct timeline *timeline = &timelines->items[i];
        const size_t size = page->answers.size;

        await(timelines, timeline);

        const bool wanted =
            timeline->likely_bytes > 0 && (size == start || size + timeline->likely_bytes <= limit);
        if (wanted && !timeline->fetched)
            fetch_answers(timeline, page->job);
        if (timeline->failed) {
            *err = timeline->error;
            return -1;
        }
        if (!wanted)
            continue;
        add_to_page(page, timeline);
        is_full = page->answers.size > limit;
        if (is_full && size > start)
            page->answers.size = size;
        else
            hpu_json_put_uint(&page->facts_json, NULL, timeline->subject.iop);
    }
    return 0;
}

int hpu_page_add_timelines(struct hpu_page *page, const uint64_t *iops, size_t count,
                           struct hpu_error *err)
{
    struct timelines timelines = {.page = page,
                                  .items = hpu_alloc(count, sizeof *timelines.items),
                                  .count = count,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .progress = PTHREAD_COND_INITIALIZER};
    pthread_t threads[FETCHERS];
    size_t started = 0;

    for (size_t i = 0; i < count; i++) {
        select_iop(page->job, iops[i], &timelines.items[i].subject);
        timelines.items[i].iop =
            (struct hpu_page_answer){.bytes = HPU_MIB, .table_bytes = HPU_MIB, .keeps_rows = true};
    }
    while (started < HPU_MIN(count, FETCHERS) &&
           pthread_create(&threads[started], NULL, fetch_ahead, &timelines) == 0)
        started++;
    if (started == 0)
        fetch_ahead(&timelines);
    hpu_json_open_array(&page->facts_json, "drawn");

    const int status = add_those_that_fit(&timelines, err);
    hpu_json_close(&page->facts_json);
    timelines.next = count;
    while (started > 0)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i < count; i++) {
        hpu_page_answer_fini(&timelines.items[i].iop);
        hpu_buf_fini(&timelines.items[i].page.answers);
    }
    hpu_free(timelines.items);
    return status;
}
