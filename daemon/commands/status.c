/* The daemon and its store: what is being recorded, and what is not. */
#include "base/version.h"
#include "daemon/answer/query.h"

static const struct hpu_column columns[] = {
    {"name", HPU_TYPE_TEXT},
    {"recording", HPU_TYPE_BOOLEAN},
    {"stored_bytes", HPU_TYPE_INTEGER},
    {"segments", HPU_TYPE_INTEGER},
    {"unrecorded", HPU_TYPE_INTEGER},
    {"problem", HPU_TYPE_TEXT},
};

static struct hpu_value limit_or_null(uint64_t limit)
{
    return limit ? hpu_uint(limit) : hpu_null();
}

/* Paths need not be UTF-8. */
static struct hpu_value valid_text(const char *text, char valid[HPU_NAME_SIZE])
{
    if (text)
        hpu_text_copy(valid, HPU_NAME_SIZE, hpu_text_of(text));
    return hpu_string(text ? valid : NULL);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_daemon_facts *daemon = &query->daemon;
    struct hpu_answer *answer = &query->answer;
    uint64_t stored_bytes = 0;
    char valid[HPU_NAME_SIZE];

    (void)err;
    hpu_answer_table(answer, NULL, columns, HPU_COUNT(columns));
    for (const struct hpu_view *view = query->views; view < query->views + query->view_count;
         view++) {
        hpu_answer_row(answer, (struct hpu_value[]){
                                   hpu_string(view->name),
                                   hpu_bool(view->directory && !view->problem),
                                   hpu_uint(view->stored_bytes),
                                   hpu_uint(view->segments),
                                   hpu_uint(view->unrecorded),
                                   valid_text(view->problem, valid),
                               });
        stored_bytes += view->stored_bytes;
        if (view->problem)
            hpu_answer_warn(answer, "not-recording", 1, "%s is not being recorded: %s", view->name,
                            view->problem);
    }
    hpu_answer_total(answer, "version", HPU_TYPE_TEXT, hpu_string(HPU_VERSION));
    hpu_answer_total(answer, "uptime", HPU_TYPE_NANOSECONDS, hpu_uint(daemon->uptime_ns));
    hpu_answer_total(answer, "recording", HPU_TYPE_BOOLEAN, hpu_bool(daemon->data_dir != NULL));
    hpu_answer_total(answer, "data_dir", HPU_TYPE_TEXT, valid_text(daemon->data_dir, valid));
    hpu_answer_total(answer, "stored_bytes", HPU_TYPE_INTEGER, hpu_uint(stored_bytes));
    hpu_answer_total(answer, "retain_size", HPU_TYPE_INTEGER, limit_or_null(daemon->retain_size));
    hpu_answer_total(answer, "retain_time", HPU_TYPE_NANOSECONDS, limit_or_null(daemon->retain_ns));
    hpu_answer_total(answer, "connections", HPU_TYPE_INTEGER, hpu_uint(daemon->connections));
    hpu_answer_total(answer, "streams", HPU_TYPE_INTEGER, hpu_uint(query->view_count));
    hpu_answer_total(answer, "queries", HPU_TYPE_INTEGER, hpu_uint(daemon->queries));
    hpu_answer_total(answer, "query_memory", HPU_TYPE_INTEGER, hpu_uint(daemon->query_memory));
    hpu_answer_total(answer, "query_memory_used", HPU_TYPE_INTEGER,
                     hpu_uint(daemon->query_memory_used));
    return 0;
}

const struct hpu_command hpu_status_command = {NULL, run};
