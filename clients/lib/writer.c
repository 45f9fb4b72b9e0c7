/* A writer is a link behind a lock, and the rules for when to wait.
 *
 * Normally the caller sends each block as it fills, and waits there if the daemon is behind. The
 * sender thread sends what a quiet caller has left, and heartbeats. Under NEVER_WAIT the caller
 * only appends and the sender does all the sending.
 *
 * The library must not abort its host, so it calls nothing that allocates through base/alloc.h. */
#include "clients/lib/writer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "clients/lib/link.h"
#include "clients/lib/timing.h"

#define TICK_MS 50
#define WAIT_SLICE_MS 10
#define DEFAULT_PATIENCE_NS (30 * HPU_SECOND)
#define NEVER_WAIT_PATIENCE_NS (2 * HPU_SECOND)

enum phase { NEW, OPENED, CLOSED };

struct hputrace {
    unsigned forks;            /* Of the process that made it. */
    struct hpu_timing *timing; /* Owned; NULL unless it times spans. Call it without the lock. */

    pthread_mutex_t lock; /* Guards all below; released only around poll. */
    enum phase phase;
    struct hpu_link link;
    struct hpu_error error;
    bool bad_name;

    bool never_wait;
    uint32_t rank;        /* As in a site. */
    uint64_t patience_ns; /* HPU_NONE for the mode's default. */
    uint64_t dropped;     /* Records not yet reported as lost. */
    struct hpu_drops drops;
    bool broken; /* A break was dropped. */
    bool ever_not_on_disk;

    pthread_t sender;
    int wake_fd;      /* -1 while there is no sender. */
    unsigned waiters; /* The sender stands back for them, or it would take their wake-ups. */
    bool heartbeat_paused;
};

/* How many forks lie between the program's start and this process. */
static unsigned forks;

static void count_fork(void)
{
    forks++;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

/* A child has a copy of the handle and shares its socket, but has no sender, and the lock may be
 * held for good. So it touches nothing. */
static bool is_ours(const struct hputrace *writer)
{
    return writer && writer->forks == forks;
}

struct hputrace *hpu_writer_new(const char *stream, enum hpu_record_type type)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t id;
    struct hputrace *writer = getentropy(&id, sizeof id) == 0 ? calloc(1, sizeof *writer) : NULL;

    if (!writer || !hpu_outbox_init(&writer->link.outbox, type)) {
        hpu_free(writer);
        return NULL;
    }

    struct hpu_link *link = &writer->link;
    pthread_once(&once, watch_forks);
    writer->forks = forks;
    pthread_mutex_init(&writer->lock, NULL);
    writer->patience_ns = HPU_NONE;
    writer->wake_fd = -1;
    writer->bad_name = !stream || !*stream || strlen(stream) >= sizeof link->stream;
    hpu_text_copy(link->stream, sizeof link->stream, hpu_text_of(stream ? stream : ""));
    link->writer_id = id | 1; /* 0 means a writer that cannot resume. */
    return writer;
}

struct hputrace *hputrace_new_spans(const char *stream)
{
    struct hputrace *writer = hpu_writer_new(stream, HPU_RECORD_SPAN);

    if (!writer || !(writer->timing = hpu_timing_new(writer))) {
        hputrace_free(writer);
        return NULL;
    }
    writer->never_wait = true;
    return writer;
}

struct hpu_timing *hpu_writer_timing(const struct hputrace *writer)
{
    return is_ours(writer) ? writer->timing : NULL;
}

void hpu_writer_wake(struct hputrace *writer)
{
    eventfd_write(writer->wake_fd, 1);
}

/* Takes the lock, unless it fails. */
static int enter(struct hputrace *writer, enum phase phase)
{
    static const char *const complaints[] = {"the stream is not open", "the stream is open already",
                                             "the stream is closed"};

    if (!is_ours(writer))
        return -1;
    pthread_mutex_lock(&writer->lock);
    if (writer->phase != phase)
        hpu_error_set(&writer->error, HPU_FAULT_FAILED, "%s", complaints[writer->phase]);
    else if (writer->link.state == HPU_LINK_REFUSED)
        writer->error = writer->link.error;
    else
        return 0;
    pthread_mutex_unlock(&writer->lock);
    return -1;
}

static int leave(struct hputrace *writer, int result)
{
    pthread_mutex_unlock(&writer->lock);
    return result;
}

int hpu_writer_refuse(struct hputrace *writer, const char *reason)
{
    pthread_mutex_lock(&writer->lock);
    return leave(writer, hpu_fail_as(&writer->error, HPU_FAULT_USAGE, "%s", reason));
}

int hputrace_set_socket(struct hputrace *trace, const char *path)
{
    if (enter(trace, NEW) < 0)
        return -1;

    char *copy = path ? strdup(path) : NULL;
    if (path && !copy)
        return leave(trace, hpu_fail(&trace->error, "out of memory"));
    hpu_free(trace->link.socket_path);
    trace->link.socket_path = copy;
    return leave(trace, 0);
}

int hputrace_set(struct hputrace *trace, enum hputrace_option option, uint64_t value)
{
    if (enter(trace, NEW) < 0)
        return -1;
    if (option == HPUTRACE_BUFFER_BYTES)
        trace->link.outbox.limit_bytes = value;
    else if (option == HPUTRACE_PATIENCE_MS)
        trace->patience_ns = HPU_MIN(value, INT64_MAX / HPU_MS) * HPU_MS;
    else if (option == HPUTRACE_NEVER_WAIT)
        trace->never_wait = value != 0;
    else if (option == HPUTRACE_RANK)
        trace->rank = hpu_site_field(value);
    else
        return leave(trace, hpu_fail(&trace->error, "there is no option %d", (int)option));
    return leave(trace, 0);
}

static uint64_t patience_ns(const struct hputrace *writer)
{
    if (writer->patience_ns != HPU_NONE)
        return writer->patience_ns;
    return writer->never_wait ? NEVER_WAIT_PATIENCE_NS : DEFAULT_PATIENCE_NS;
}

/* One round of waiting for the daemon. A daemon that is there but behind is waited for without
 * limit, since that is back-pressure. */
static int wait_a_little(struct hputrace *writer, uint64_t *since_ns)
{
    struct hpu_link *link = &writer->link;
    uint64_t now_ns = hpu_now_ns();

    if (*since_ns == 0 || (link->state == HPU_LINK_OPEN && !writer->never_wait))
        *since_ns = now_ns;
    if (link->state == HPU_LINK_REFUSED || (link->state == HPU_LINK_DOWN && !link->ever_open)) {
        writer->error = link->error;
        return -1;
    }
    if (now_ns - HPU_MAX(*since_ns, link->progress_ns) > patience_ns(writer)) {
        writer->error = link->error;
        if (link->state != HPU_LINK_DOWN)
            hpu_error_set(&writer->error, HPU_FAULT_NO_DAEMON, "the daemon does not answer");
        return hpu_error_wrap(&writer->error, "gave up on stream %s", link->stream);
    }

    struct pollfd interest = hpu_link_interest(link);
    writer->waiters++;
    pthread_mutex_unlock(&writer->lock);
    poll(&interest, 1, WAIT_SLICE_MS);
    pthread_mutex_lock(&writer->lock);
    writer->waiters--;
    hpu_link_pump(link);
    return 0;
}

static int wait_for_settlement(struct hputrace *writer, uint64_t *since_ns)
{
    hpu_outbox_cut(&writer->link.outbox);
    hpu_link_ask_flush(&writer->link);
    return wait_a_little(writer, since_ns);
}

/* Returns whether the stream is whole up to here, so that more may follow. */
static bool report_drops(struct hputrace *writer, bool vital)
{
    struct hpu_mark mark = {.kind = writer->dropped ? HPU_MARK_LOSS : HPU_MARK_BREAK,
                            .count = writer->dropped};

    if ((writer->dropped || writer->broken) &&
        !hpu_outbox_add_mark(&writer->link.outbox, &mark, vital))
        return false;
    writer->dropped = 0;
    writer->broken = false;
    return true;
}

static void *run_sender(void *argument)
{
    struct hputrace *writer = argument;
    struct hpu_link *link = &writer->link;
    uint64_t cut_ns = 0;
    eventfd_t wakes;

    /* So that waking this thread never preempts the one that is being timed. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    pthread_mutex_lock(&writer->lock);
    while (writer->phase == OPENED) {
        struct pollfd interests[2] = {{.fd = writer->wake_fd, .events = POLLIN}, {.fd = -1}};

        if (writer->waiters == 0) {
            if (hpu_now_ns() - cut_ns >= TICK_MS * HPU_MS / 2) {
                report_drops(writer, false);
                hpu_outbox_cut(&link->outbox);
                cut_ns = hpu_now_ns();
            }
            hpu_link_pump(link);
            if (!writer->heartbeat_paused)
                hpu_link_heartbeat(link);
            if (writer->never_wait)
                interests[1] = hpu_link_interest(link);
        }
        pthread_mutex_unlock(&writer->lock);
        if (poll(interests, 2, TICK_MS) > 0 && interests[0].revents)
            eventfd_read(interests[0].fd, &wakes);
        hpu_timing_collect(writer->timing);
        pthread_mutex_lock(&writer->lock);
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

static int start_sender(struct hputrace *writer)
{
    sigset_t all, before;

    writer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (writer->wake_fd < 0)
        return hpu_fail_errno(&writer->error, "cannot make an event descriptor");

    /* The host program's signals are not ours to take. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(&writer->sender, NULL, run_sender, writer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (result == 0)
        return 0;
    close(writer->wake_fd);
    writer->wake_fd = -1;
    errno = result;
    return hpu_fail_errno(&writer->error, "cannot start a thread");
}

int hputrace_open(struct hputrace *trace)
{
    uint64_t since_ns = 0;
    int result = 0;

    if (enter(trace, NEW) < 0)
        return -1;
    if (trace->bad_name)
        return leave(trace,
                     hpu_fail_as(&trace->error, HPU_FAULT_USAGE,
                                 "a stream's name has 1 to %d bytes", HPU_STREAM_NAME_SIZE - 1));
    trace->link.retry_ns = 0;
    hpu_link_pump(&trace->link);
    while (result == 0 && trace->link.state != HPU_LINK_OPEN)
        result = wait_a_little(trace, &since_ns);
    if (result < 0 && trace->never_wait && trace->error.fault == HPU_FAULT_NO_DAEMON)
        result = 0;
    if (result == 0)
        result = start_sender(trace);
    if (result == 0) {
        trace->phase = OPENED;
        hpu_timing_start(trace->timing);
    } else {
        hpu_link_hang_up(&trace->link);
    }
    return leave(trace, result);
}

/* Called when a block has filled. */
static int hand_over(struct hputrace *writer)
{
    uint64_t since_ns = 0;

    if (writer->never_wait) {
        hpu_writer_wake(writer);
        return 0;
    }
    hpu_link_pump(&writer->link);
    while (!hpu_link_drained(&writer->link))
        if (wait_a_little(writer, &since_ns) < 0)
            return -1;
    return 0;
}

static int add_records(struct hputrace *writer, const uint8_t *records, size_t count)
{
    struct hpu_outbox *outbox = &writer->link.outbox;

    for (uint64_t since_ns = 0; count > 0;) {
        size_t blocks = outbox->block_count;
        size_t added =
            report_drops(writer, false) ? hpu_outbox_add_records(outbox, records, count) : 0;

        records += added * hpu_record_size(outbox->type);
        count -= added;
        if (added > 0) {
            since_ns = 0;
            if (blocks > 0 && outbox->block_count > blocks && hand_over(writer) < 0)
                return -1;
        } else if (writer->never_wait) {
            writer->dropped += count;
            writer->drops.records += count;
            break;
        } else if (wait_for_settlement(writer, &since_ns) < 0) {
            return -1;
        }
    }
    return 0;
}

int hpu_writer_records(struct hputrace *writer, const void *records, size_t count)
{
    return enter(writer, OPENED) < 0 ? -1 : leave(writer, add_records(writer, records, count));
}

static int add_mark(struct hputrace *writer, const struct hpu_mark *mark)
{
    struct hpu_outbox *outbox = &writer->link.outbox;
    bool vital = writer->never_wait && (mark->kind == HPU_MARK_PARAMS ||
                                        mark->kind == HPU_MARK_NAME || mark->kind == HPU_MARK_END);

    if (hpu_params_check(&mark->params, &writer->error) < 0)
        return -1;
    if (hpu_link_remember(&writer->link, mark, &writer->error) < 0)
        return HPU_WRITER_NO_MEMORY;
    for (uint64_t since_ns = 0;;) {
        size_t blocks = outbox->block_count;

        if (report_drops(writer, vital) && hpu_outbox_add_mark(outbox, mark, vital))
            return blocks > 0 && outbox->block_count > blocks ? hand_over(writer) : 0;
        if (vital && mark->kind != HPU_MARK_END) {
            hpu_error_set(&writer->error, HPU_FAULT_BUSY, "out of memory");
            return HPU_WRITER_NO_MEMORY;
        }
        if (writer->never_wait && !vital) {
            writer->dropped += mark->kind == HPU_MARK_LOSS ? mark->count : 0;
            writer->drops.marks++;
            writer->broken |= mark->kind == HPU_MARK_LOSS || mark->kind == HPU_MARK_BREAK;
            return 0;
        }
        if (wait_for_settlement(writer, &since_ns) < 0)
            return -1;
    }
}

int hpu_writer_mark(struct hputrace *writer, const struct hpu_mark *mark)
{
    struct hpu_mark whole = *mark;

    if (enter(writer, OPENED) < 0)
        return -1;
    /* So that a query's --freq-mhz does not move the times of day. */
    if (whole.kind == HPU_MARK_CLOCK && whole.tie.hz == 0) {
        struct hpu_params params = hpu_default_params;

        hpu_params_apply(&params, &writer->link.params);
        whole.tie.hz = (uint64_t)(params.freq_mhz * 1e6);
    }
    if (whole.kind == HPU_MARK_NAME && !whole.site.rank)
        whole.site.rank = writer->rank;
    return leave(writer, add_mark(writer, &whole));
}

void hpu_writer_resume(struct hputrace *writer)
{
    writer->link.resumes = true;
}

void hpu_writer_set_source(struct hputrace *writer, uint64_t source)
{
    writer->link.source = source;
}

void hpu_writer_keep_opened(struct hputrace *writer)
{
    writer->link.keeps_opened = true;
}

int hpu_writer_opened(struct hputrace *writer, struct hpu_buf *message)
{
    if (enter(writer, OPENED) < 0)
        return -1;
    hpu_buf_append(message, writer->link.opened.data, writer->link.opened.size);
    return leave(writer, writer->link.ever_open);
}

struct hpu_drops hpu_writer_drops(struct hputrace *writer)
{
    pthread_mutex_lock(&writer->lock);

    const struct hpu_drops drops = writer->drops;
    pthread_mutex_unlock(&writer->lock);
    return drops;
}

void hpu_writer_pause_heartbeat(struct hputrace *writer, bool paused)
{
    pthread_mutex_lock(&writer->lock);
    writer->heartbeat_paused = paused;
    pthread_mutex_unlock(&writer->lock);
}

static int flush(struct hputrace *writer)
{
    struct hpu_link *link = &writer->link;

    report_drops(writer, true);
    hpu_outbox_cut(&link->outbox);
    link->retry_ns = 0;
    hpu_link_pump(link);
    for (uint64_t newest = link->outbox.sequence, since_ns = 0; link->outbox.settled < newest;)
        if (wait_for_settlement(writer, &since_ns) < 0)
            return -1;
    if (!link->not_on_disk)
        return 0;
    link->not_on_disk = false;
    writer->ever_not_on_disk = true;
    return hpu_fail(&writer->error, "stream %s was analysed, but not all of it is on disk: %s",
                    link->stream, link->disk_problem);
}

int hputrace_flush(struct hputrace *trace)
{
    hpu_timing_collect(hpu_writer_timing(trace));
    return enter(trace, OPENED) < 0 ? -1 : leave(trace, flush(trace));
}

/* Releases the lock. */
static void shut(struct hputrace *writer)
{
    bool has_sender = writer->phase == OPENED;

    writer->phase = CLOSED;
    hpu_link_hang_up(&writer->link);
    writer->link.state = HPU_LINK_REFUSED; /* Or a thread that is waiting would dial again. */
    pthread_mutex_unlock(&writer->lock);
    if (has_sender) {
        hpu_writer_wake(writer);
        pthread_join(writer->sender, NULL);
    }
}

int hputrace_close(struct hputrace *trace)
{
    bool whole = hpu_timing_stop(hpu_writer_timing(trace));

    if (enter(trace, OPENED) < 0)
        return -1;
    trace->link.not_on_disk |= trace->ever_not_on_disk;

    int result = add_mark(trace, &(struct hpu_mark){.kind = HPU_MARK_END}) < 0 ? -1 : flush(trace);
    if (result == 0 && !whole)
        result = hpu_fail(&trace->error, "spans were lost while the daemon was away");
    shut(trace);
    return result;
}

const struct hpu_error *hpu_writer_error(const struct hputrace *writer)
{
    static const struct hpu_error no_memory = {HPU_FAULT_FAILED, "out of memory"};
    static const struct hpu_error inherited = {HPU_FAULT_FAILED, "the handle is the parent's"};

    return is_ours(writer) ? &writer->error : writer ? &inherited : &no_memory;
}

void hputrace_free(struct hputrace *trace)
{
    if (!is_ours(trace))
        return;
    pthread_mutex_lock(&trace->lock);
    shut(trace);
    hpu_timing_free(trace->timing);
    if (trace->wake_fd >= 0)
        close(trace->wake_fd);
    hpu_link_fini(&trace->link);
    pthread_mutex_destroy(&trace->lock);
    hpu_free(trace);
}
