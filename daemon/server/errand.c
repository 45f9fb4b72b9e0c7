#include "daemon/server/errand.h"

#include "base/clock.h"
#include "daemon/server/upkeep.h"
#include "daemon/server/worker.h"

/* A client that reads nothing for this long gives up its thread if another query needs it. */
#define STUCK_NS (500 * HPU_MS)

struct hpu_errand {
    TAILQ_ENTRY(hpu_errand) link;
    struct hpu_connection *connection; /* NULL once it is cancelled. */
    struct hpu_request request;
    const struct hpu_command *command; /* NULL for prune and delete. */
    struct hpu_upkeep upkeep;
    uint64_t awaited_job;
    struct hpu_worker *worker; /* NULL until it starts. */
};

static int check_records(const struct hpu_command *command, const struct hpu_view *view,
                         struct hpu_error *err)
{
    bool events = view->analysis->record_type == HPU_RECORD_EVENT;

    if (command->records == HPU_EVENTS_ONLY && !events)
        return hpu_fail(err, "'%s' needs HPU events, and stream %s holds spans; try 'summary'",
                        command->name, view->name);
    if (command->records == HPU_SPANS_ONLY && events)
        return hpu_fail(err, "'%s' needs spans, and stream %s holds HPU events", command->name,
                        view->name);
    return 0;
}

/* Fills `streams`, which has room for all of them and for a full list. Returns how many. */
static int find_streams(struct hpu_server *server, const struct hpu_errand *errand,
                        struct hpu_stream **streams, struct hpu_error *err)
{
    const struct hpu_list *names = &errand->request.streams;
    enum hpu_scope scope = errand->command->scope;
    size_t count = HPU_MAX(names->count, 1);

    if (scope == HPU_ONE_STREAM && count > 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' takes one stream", errand->command->name);
    if (scope == HPU_ALL_STREAMS && names->count == 0) {
        for (size_t i = 0; i < server->streams.count; i++)
            streams[i] = server->streams.all[i];
        return (int)server->streams.count;
    }
    for (size_t i = 0; i < count; i++)
        if (!(streams[i] = hpu_streams_find(&server->streams, names->items[i], err)))
            return -1;
    return (int)count;
}

/* The streams as they are now. The caller finishes `subject` in any case. */
struct subject {
    struct hpu_stream **streams;
    struct hpu_view *views;
    struct hpu_query query;
};

static int subject_init(struct subject *subject, struct hpu_server *server,
                        const struct hpu_errand *errand, struct hpu_error *err)
{
    const struct hpu_config *config = server->config;
    size_t room = server->streams.count + errand->request.streams.count + 1;

    subject->streams = hpu_alloc(room, sizeof(struct hpu_stream *));
    subject->views = hpu_alloc(room, sizeof *subject->views);
    subject->query = (struct hpu_query){
        .request = &errand->request,
        .views = subject->views,
        .daemon = {hpu_now_ns() - server->started_ns, config->data_dir,
                   config->retention.size_bytes, config->retention.age_ns, server->connection_count,
                   server->errand_threads},
        .answer.request = &errand->request,
    };

    int count = find_streams(server, errand, subject->streams, err);
    for (int i = 0; i < count; i++) {
        subject->views[subject->query.view_count++] = hpu_stream_view(subject->streams[i]);
        if (check_records(errand->command, &subject->views[i], err) < 0)
            return -1;
    }
    return HPU_MIN(count, 0);
}

static void subject_fini(struct subject *subject)
{
    free(subject->streams);
    free(subject->views);
}

static void discard(struct hpu_errand *errand)
{
    if (errand->connection) {
        errand->connection->errand = NULL;
        hpu_connection_yield(errand->connection);
    }
    hpu_request_fini(&errand->request);
    free(errand);
}

static void reply(struct hpu_errand *errand, struct hpu_answer *answer,
                  const struct hpu_error *error)
{
    hpu_answer_finish(answer, error);
    hpu_connection_send(errand->connection, &answer->out);
}

static void refuse(struct hpu_errand *errand, const struct hpu_error *error)
{
    reply(errand, &(struct hpu_answer){0}, error);
}

/* Returns 1 if it needs the capture, which is then on its way to the disk, and 0 if answered. */
static int answer_or_prepare(struct hpu_server *server, struct hpu_errand *errand,
                             struct hpu_error *err)
{
    const struct hpu_command *command = errand->command;
    struct subject subject;
    int result = subject_init(&subject, server, errand, err);

    if (result == 0 && command->needs_capture && command->needs_capture(&subject.query)) {
        for (size_t i = 0; i < subject.query.view_count; i++)
            hpu_stream_flush(subject.streams[i], false);
        result = server->streams.recorder
                     ? 1
                     : hpu_fail_as(err, HPU_FAULT_NO_CAPTURE,
                                   "this query needs the capture, and the daemon keeps only "
                                   "statistics (--no-record)");
    } else if (result == 0) {
        reply(errand, &subject.query.answer, command->run(&subject.query, err) < 0 ? err : NULL);
    }
    subject_fini(&subject);
    return result;
}

static int prepare(struct hpu_server *server, struct hpu_errand *errand, struct hpu_error *err)
{
    const struct hpu_connection *connection = errand->connection;
    const struct hpu_message *message = &connection->message;

    if (hpu_request_unpack(message->body, message->size, &errand->request, err) < 0)
        return -1;
    if (hpu_upkeep_is(errand->request.command))
        return hpu_upkeep_begin(&errand->upkeep, &server->streams, &errand->request,
                                connection->user, err) < 0
                   ? -1
                   : 1;
    if (!(errand->command = hpu_command_find(errand->request.command, err)))
        return -1;
    return answer_or_prepare(server, errand, err);
}

void hpu_errand_begin(struct hpu_connection *connection)
{
    struct hpu_server *server = connection->server;
    struct hpu_errand *errand = hpu_alloc(1, sizeof *errand);
    struct hpu_error err;

    errand->connection = connection;
    int result = prepare(server, errand, &err);
    if (result < 0)
        refuse(errand, &err);
    if (result <= 0) {
        discard(errand);
        return;
    }
    connection->errand = errand;
    errand->awaited_job = server->streams.submitted;
    TAILQ_INSERT_TAIL(&server->errands, errand, link);
    uv_async_send(&server->wake);
}

void hpu_errand_cancel(struct hpu_errand *errand)
{
    errand->connection->errand = NULL;
    errand->connection = NULL;
    if (errand->worker)
        hpu_worker_cancel(errand->worker);
}

bool hpu_errand_is_stuck(const struct hpu_errand *errand)
{
    return errand->worker && hpu_worker_blocked_ns(errand->worker) > STUCK_NS;
}

void hpu_errands_job_done(struct hpu_server *server, const struct hpu_job *job)
{
    struct hpu_errand *errand;

    TAILQ_FOREACH (errand, &server->errands, link)
        if (!errand->command && errand->awaited_job == server->streams.completed)
            hpu_upkeep_job_done(&errand->upkeep, job);
}

static void start_worker(struct hpu_server *server, struct hpu_errand *errand)
{
    struct subject subject;
    struct hpu_error err;
    uv_os_fd_t fd;

    uv_fileno((uv_handle_t *)&errand->connection->pipe, &fd);
    if (subject_init(&subject, server, errand, &err) == 0)
        errand->worker = hpu_worker_start(errand->command, &subject.query, fd, &server->wake, &err);
    if (errand->worker)
        server->errand_threads++;
    else
        refuse(errand, &err);
    subject_fini(&subject);
}

static void evict_one_stuck(struct hpu_server *server)
{
    struct hpu_errand *errand;

    TAILQ_FOREACH (errand, &server->errands, link) {
        if (errand->connection && hpu_errand_is_stuck(errand)) {
            hpu_connection_close(errand->connection, NULL);
            return;
        }
    }
}

/* Returns whether it is over. */
static bool advance(struct hpu_server *server, struct hpu_errand *errand)
{
    if (errand->worker)
        return hpu_worker_is_done(errand->worker);
    if (!errand->connection)
        return true;
    if (server->streams.completed < errand->awaited_job)
        return false;
    if (!errand->command) {
        struct hpu_answer answer = {.request = &errand->request};

        reply(errand, &answer, hpu_upkeep_answer(&errand->upkeep, &answer));
        return true;
    }
    if (server->errand_threads < HPU_ERRAND_THREADS) {
        start_worker(server, errand);
        return !errand->worker;
    }
    evict_one_stuck(server);
    return false;
}

static void finish(struct hpu_server *server, struct hpu_errand *errand)
{
    if (errand->worker) {
        hpu_worker_join(errand->worker);
        server->errand_threads--;
    }
    TAILQ_REMOVE(&server->errands, errand, link);
    discard(errand);
}

void hpu_errands_tend(struct hpu_server *server)
{
    for (struct hpu_errand *errand = TAILQ_FIRST(&server->errands), *next; errand; errand = next) {
        next = TAILQ_NEXT(errand, link);
        if (advance(server, errand))
            finish(server, errand);
    }
}

void hpu_errands_cancel(struct hpu_server *server)
{
    for (struct hpu_errand *errand = TAILQ_FIRST(&server->errands), *next; errand; errand = next) {
        next = TAILQ_NEXT(errand, link);
        if (errand->connection)
            hpu_connection_close(errand->connection, NULL);
        finish(server, errand);
    }
}
