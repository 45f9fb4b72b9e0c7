#include "daemon/server/pending_query.h"

#include "base/clock.h"
#include "daemon/server/removal.h"
#include "daemon/server/worker.h"

/* A client that reads nothing for this long gives up its thread if another query needs it. */
#define STUCK_NS (500 * HPU_MS)

struct hpu_pending_query {
    TAILQ_ENTRY(hpu_pending_query) link;
    struct hpu_connection *connection; /* NULL once it is cancelled. */
    struct hpu_request request;
    const struct hpu_command *command; /* NULL for prune and delete. */
    struct hpu_removal removal;
    uint64_t awaited_job;
    struct hpu_worker *worker; /* NULL until it starts. */
};

static int check_records(const char *command, const struct hpu_view *view, struct hpu_error *err)
{
    if (hpu_command_named(command)->scope == HPU_ONE_HPU_STREAM &&
        view->analysis->record_type != HPU_RECORD_EVENT)
        return hpu_fail(err, "'%s' needs HPU events, and stream %s holds spans; try 'summary'",
                        command, view->name);
    return 0;
}

/* Fills `streams`, which has room for all of them and for a full list. Returns how many. */
static int find_streams(struct hpu_server *server, const struct hpu_pending_query *pending,
                        struct hpu_stream **streams, struct hpu_error *err)
{
    const struct hpu_list *names = &pending->request.streams;
    enum hpu_scope scope = hpu_command_named(pending->request.command)->scope;
    size_t count = HPU_MAX(names->count, 1);

    if (scope != HPU_SOME_STREAMS && scope != HPU_ALL_STREAMS && count > 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' takes one stream", pending->request.command);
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
                        const struct hpu_pending_query *pending, struct hpu_error *err)
{
    const struct hpu_config *config = server->config;
    size_t room = server->streams.count + pending->request.streams.count + 1;

    subject->streams = hpu_alloc(room, sizeof(struct hpu_stream *));
    subject->views = hpu_alloc(room, sizeof *subject->views);
    subject->query = (struct hpu_query){
        .request = &pending->request,
        .views = subject->views,
        .daemon = {hpu_now_ns() - server->started_ns, config->data_dir,
                   config->retention.size_bytes, config->retention.age_ns, server->connection_count,
                   server->query_threads},
        .answer.request = &pending->request,
    };

    int count = find_streams(server, pending, subject->streams, err);
    for (int i = 0; i < count; i++) {
        subject->views[subject->query.view_count++] = hpu_stream_view(subject->streams[i]);
        if (check_records(pending->request.command, &subject->views[i], err) < 0)
            return -1;
    }
    return count < 0 ? -1 : hpu_command_check(&pending->request, err);
}

static void subject_fini(struct subject *subject)
{
    free(subject->streams);
    free(subject->views);
}

static void discard(struct hpu_pending_query *pending)
{
    if (pending->connection) {
        pending->connection->pending = NULL;
        hpu_connection_yield(pending->connection);
    }
    hpu_request_fini(&pending->request);
    free(pending);
}

static void reply(struct hpu_pending_query *pending, struct hpu_answer *answer,
                  const struct hpu_error *error)
{
    hpu_answer_finish(answer, error);
    hpu_connection_send(pending->connection, &answer->out);
}

static void refuse(struct hpu_pending_query *pending, const struct hpu_error *error)
{
    reply(pending, &(struct hpu_answer){0}, error);
}

/* Returns 1 if it needs the capture, which is then on its way to the disk, and 0 if answered. */
static int answer_or_prepare(struct hpu_server *server, struct hpu_pending_query *pending,
                             struct hpu_error *err)
{
    const struct hpu_command *command = pending->command;
    struct subject subject;
    int result = subject_init(&subject, server, pending, err);

    if (result == 0 && command->needs_capture && command->needs_capture(&subject.query)) {
        for (size_t i = 0; i < subject.query.view_count; i++)
            hpu_stream_flush(subject.streams[i], false);
        result = server->streams.recorder
                     ? 1
                     : hpu_fail_as(err, HPU_FAULT_NO_CAPTURE,
                                   "this query needs the capture, and the daemon keeps only "
                                   "statistics (--no-record)");
    } else if (result == 0) {
        reply(pending, &subject.query.answer, command->run(&subject.query, err) < 0 ? err : NULL);
    }
    subject_fini(&subject);
    return result;
}

static int prepare(struct hpu_server *server, struct hpu_pending_query *pending,
                   struct hpu_error *err)
{
    const struct hpu_connection *connection = pending->connection;
    const struct hpu_message *message = &connection->message;

    if (hpu_request_unpack(message->body, message->size, &pending->request, err) < 0)
        return -1;
    if (hpu_removal_is(pending->request.command))
        return hpu_command_check(&pending->request, err) < 0 ||
                       hpu_removal_begin(&pending->removal, &server->streams, &pending->request,
                                         connection->user, err) < 0
                   ? -1
                   : 1;
    if (!(pending->command = hpu_command_find(pending->request.command, err)))
        return -1;
    return answer_or_prepare(server, pending, err);
}

void hpu_pending_query_begin(struct hpu_connection *connection)
{
    struct hpu_server *server = connection->server;
    struct hpu_pending_query *pending = hpu_alloc(1, sizeof *pending);
    struct hpu_error err;

    pending->connection = connection;
    int result = prepare(server, pending, &err);
    if (result < 0)
        refuse(pending, &err);
    if (result <= 0) {
        discard(pending);
        return;
    }
    connection->pending = pending;
    pending->awaited_job = server->streams.submitted;
    TAILQ_INSERT_TAIL(&server->pending_queries, pending, link);
    uv_async_send(&server->wake);
}

void hpu_pending_query_cancel(struct hpu_pending_query *pending)
{
    pending->connection->pending = NULL;
    pending->connection = NULL;
    if (pending->worker)
        hpu_worker_cancel(pending->worker);
}

bool hpu_pending_query_is_stuck(const struct hpu_pending_query *pending)
{
    return pending->worker && hpu_worker_blocked_ns(pending->worker) > STUCK_NS;
}

void hpu_pending_queries_job_done(struct hpu_server *server, const struct hpu_job *job)
{
    struct hpu_pending_query *pending;

    TAILQ_FOREACH (pending, &server->pending_queries, link)
        if (!pending->command && pending->awaited_job == server->streams.completed)
            hpu_removal_job_done(&pending->removal, job);
}

static void start_worker(struct hpu_server *server, struct hpu_pending_query *pending)
{
    struct subject subject;
    struct hpu_error err;
    uv_os_fd_t fd;

    uv_fileno((uv_handle_t *)&pending->connection->pipe, &fd);
    if (subject_init(&subject, server, pending, &err) == 0)
        pending->worker =
            hpu_worker_start(pending->command, &subject.query, fd, &server->wake, &err);
    if (pending->worker)
        server->query_threads++;
    else
        refuse(pending, &err);
    subject_fini(&subject);
}

static void evict_one_stuck(struct hpu_server *server)
{
    struct hpu_pending_query *pending;

    TAILQ_FOREACH (pending, &server->pending_queries, link) {
        if (pending->connection && hpu_pending_query_is_stuck(pending)) {
            hpu_connection_close(pending->connection, NULL);
            return;
        }
    }
}

/* Returns whether it is over. */
static bool advance(struct hpu_server *server, struct hpu_pending_query *pending)
{
    if (pending->worker)
        return hpu_worker_is_done(pending->worker);
    if (!pending->connection)
        return true;
    if (server->streams.completed < pending->awaited_job)
        return false;
    if (!pending->command) {
        struct hpu_answer answer = {.request = &pending->request};

        reply(pending, &answer, hpu_removal_answer(&pending->removal, &answer));
        return true;
    }
    if (server->query_threads < HPU_QUERY_THREADS) {
        start_worker(server, pending);
        return !pending->worker;
    }
    evict_one_stuck(server);
    return false;
}

static void finish(struct hpu_server *server, struct hpu_pending_query *pending)
{
    if (pending->worker) {
        hpu_worker_join(pending->worker);
        server->query_threads--;
    }
    TAILQ_REMOVE(&server->pending_queries, pending, link);
    discard(pending);
}

void hpu_pending_queries_tend(struct hpu_server *server)
{
    for (struct hpu_pending_query *pending = TAILQ_FIRST(&server->pending_queries), *next; pending;
         pending = next) {
        next = TAILQ_NEXT(pending, link);
        if (advance(server, pending))
            finish(server, pending);
    }
}

void hpu_pending_queries_cancel(struct hpu_server *server)
{
    for (struct hpu_pending_query *pending = TAILQ_FIRST(&server->pending_queries), *next; pending;
         pending = next) {
        next = TAILQ_NEXT(pending, link);
        if (pending->connection)
            hpu_connection_close(pending->connection, NULL);
        finish(server, pending);
    }
}
