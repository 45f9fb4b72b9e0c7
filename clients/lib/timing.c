/* The lives of a timing and its buffers, and the way from a ring to the writer. */
#include "clients/lib/timing.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"

_Thread_local struct hpu_thread_buffer *hpu_thread_buffers HPU_STATIC_TLS;

/* Keeps a thread that exits and a handle that is freed from meeting in a buffer. */
static pthread_mutex_t lives = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key;
static bool has_exit_key;

void hpu_timing_send(struct hpu_timing *timing, const struct hpu_span *spans, size_t count)
{
    timing->lost_some |= hpu_writer_records(timing->writer, spans, count) < 0;
}

static void drain_buffer(struct hpu_thread_buffer *buffer)
{
    uint32_t head = atomic_load_explicit(&buffer->head, memory_order_acquire);

    for (uint32_t tail = HPU_PEEK(buffer->tail); tail != head;) {
        uint32_t at = tail % HPU_BUFFER_SPANS, count = HPU_MIN(head - tail, HPU_BUFFER_SPANS - at);

        hpu_timing_send(buffer->timing, &buffer->memory->ring[at], count);
        atomic_store_explicit(&buffer->tail, tail += count, memory_order_release);
    }
}

static void report(struct hpu_timing *timing, _Atomic uint64_t *counter, const char *code,
                   const char *message)
{
    if (HPU_PEEK(*counter) > 0)
        hputrace_note(timing->writer, code, atomic_exchange(counter, 0), message);
}

void hpu_timing_drain(struct hpu_timing *timing)
{
    for (struct hpu_thread_buffer *buffer = timing->buffers; buffer;
         buffer = buffer->next_of_timing)
        drain_buffer(buffer);
    if (HPU_PEEK(timing->dropped) > 0)
        hputrace_loss(timing->writer, atomic_exchange(&timing->dropped, 0));
    report(timing, &timing->unbalanced, "unbalanced",
           "some begins had no end, or ends no begin; they are not counted");
    report(timing, &timing->too_deep, "too-deep",
           "spans nested more than 1024 deep count as their parent's own time");
}

void hpu_timing_collect(struct hpu_timing *timing)
{
    if (!timing || !timing->started)
        return;
    pthread_mutex_lock(&timing->lock);
    hpu_timing_drain(timing);
    pthread_mutex_unlock(&timing->lock);
}

void hpu_buffer_make_room(struct hpu_thread_buffer *buffer)
{
    struct hpu_timing *timing = buffer->timing;
    uint32_t used =
        HPU_PEEK(buffer->head) - atomic_load_explicit(&buffer->tail, memory_order_acquire);
    int hosts_errno = errno;

    if (used <= HPU_BUFFER_SPANS - HPU_BUFFER_WAKE_EVERY) {
        hpu_writer_wake(timing->writer);
    } else {
        pthread_mutex_lock(&timing->lock);
        drain_buffer(buffer);
        pthread_mutex_unlock(&timing->lock);
    }
    errno = hosts_errno;
}

static uint64_t left_open(const struct hpu_thread_buffer *buffer)
{
    return HPU_PEEK(buffer->depth) + (uint64_t)(HPU_PEEK(buffer->step) != HPU_SPAN_NO_STEP);
}

static void leave_timing(struct hpu_thread_buffer *buffer)
{
    struct hpu_timing *timing = buffer->timing;
    struct hpu_thread_buffer **link = &timing->buffers;

    pthread_mutex_lock(&timing->lock);
    if (timing->started)
        drain_buffer(buffer);
    timing->unbalanced += left_open(buffer);
    while (*link != buffer)
        link = &(*link)->next_of_timing;
    *link = buffer->next_of_timing;
    pthread_mutex_unlock(&timing->lock);
    hpu_free(buffer->memory);
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lives);
    for (struct hpu_thread_buffer *buffer; (buffer = hpu_thread_buffers); hpu_free(buffer)) {
        hpu_thread_buffers = buffer->next_of_thread;
        if (buffer->writer)
            leave_timing(buffer);
    }
    pthread_mutex_unlock(&lives);
}

/* Of this thread's buffers, frees those whose handles are gone. The caller holds `lives`. */
static void forget_orphans(void)
{
    for (struct hpu_thread_buffer **link = &hpu_thread_buffers, *buffer; (buffer = *link);) {
        if (buffer->writer) {
            link = &buffer->next_of_thread;
        } else {
            *link = buffer->next_of_thread;
            hpu_free(buffer);
        }
    }
}

/* A child's one thread starts afresh. Whoever held `lives` is not there to release it. */
static void on_fork(void)
{
    hpu_thread_buffers = NULL;
    pthread_mutex_init(&lives, NULL);
}

static void prepare_process(void)
{
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    pthread_atfork(NULL, NULL, on_fork);
}

/* After dlclose there is no on_thread_exit to call. */
__attribute__((destructor)) static void on_unload(void)
{
    if (has_exit_key)
        pthread_key_delete(exit_key);
}

void hpu_buffer_name(struct hpu_thread_buffer *buffer, const char *name)
{
    char batches[HPU_NAME_SIZE];

    snprintf(batches, sizeof batches, "batches of %s", name);
    buffer->track = hpu_id_or_pooled(hpu_text_ids_get(&buffer->timing->ids, name, false));
    buffer->batch_track = hpu_id_or_pooled(hpu_text_ids_get(&buffer->timing->ids, batches, false));
}

/* It takes the lowest free number, so that short-lived threads do not use up the names. */
static void join_timing(struct hpu_thread_buffer *buffer)
{
    struct hpu_timing *timing = buffer->timing;
    struct hpu_thread_buffer **link = &timing->buffers;
    char name[32];

    pthread_mutex_lock(&timing->lock);
    for (buffer->number = 1; *link && (*link)->number == buffer->number; buffer->number++)
        link = &(*link)->next_of_timing;
    buffer->next_of_timing = *link;
    *link = buffer;
    pthread_mutex_unlock(&timing->lock);
    snprintf(name, sizeof name, "thread %u", buffer->number);
    hpu_buffer_name(buffer, name);
}

static struct hpu_thread_buffer *new_buffer(struct hpu_timing *timing)
{
    struct hpu_thread_buffer *buffer = calloc(1, sizeof *buffer);
    struct hpu_buffer_memory *memory = aligned_alloc(sizeof(struct hpu_span), sizeof *memory);

    if (!buffer || !memory || !has_exit_key || pthread_setspecific(exit_key, &exit_key) != 0) {
        hpu_free(buffer);
        hpu_free(memory);
        timing->lacked_memory = true;
        return NULL;
    }
    memset(memory->cache, 0, sizeof memory->cache);
    *buffer = (struct hpu_thread_buffer){
        .writer = timing->writer, .timing = timing, .memory = memory, .step = HPU_SPAN_NO_STEP};
    join_timing(buffer);
    pthread_mutex_lock(&lives);
    forget_orphans();
    pthread_mutex_unlock(&lives);
    return buffer;
}

struct hpu_timing *hpu_timing_of(const struct hputrace *writer)
{
    struct hpu_timing *timing = hpu_writer_timing(writer);

    return timing && timing->started ? timing : NULL;
}

void hpu_timing_count_stray_end(const struct hputrace *writer)
{
    struct hpu_timing *timing = hpu_timing_of(writer);

    if (timing && timing->lacked_memory)
        timing->dropped++;
    else if (timing)
        timing->unbalanced++;
}

struct hpu_thread_buffer *hpu_buffer_find(const struct hputrace *writer)
{
    struct hpu_timing *timing = hpu_timing_of(writer);
    struct hpu_thread_buffer **link = &hpu_thread_buffers, *buffer;
    int hosts_errno = errno;

    if (!timing)
        return NULL;
    while ((buffer = *link) && HPU_PEEK(buffer->writer) != writer)
        link = &buffer->next_of_thread;
    if (buffer)
        *link = buffer->next_of_thread;
    else
        buffer = new_buffer(timing);
    if (buffer) {
        buffer->next_of_thread = hpu_thread_buffers;
        hpu_thread_buffers = buffer;
    }
    errno = hosts_errno;
    return buffer;
}

struct hpu_timing *hpu_timing_new(struct hputrace *writer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct hpu_timing *timing = calloc(1, sizeof *timing);

    if (!timing || !hpu_text_ids_init(&timing->ids, writer)) {
        hpu_free(timing);
        return NULL;
    }
    pthread_once(&once, prepare_process);
    pthread_mutex_init(&timing->lock, NULL);
    timing->writer = writer;
    timing->clock_offset = (int64_t)hpu_wall_ns() - hpu_timing_clock(timing, HPUTRACE_NOW);
    timing->epoch = HPU_SPAN_NO_STEP;
    return timing;
}

void hpu_timing_start(struct hpu_timing *timing)
{
    if (timing)
        timing->started = true;
}

bool hpu_timing_stop(struct hpu_timing *timing)
{
    if (!timing || !atomic_exchange(&timing->started, false))
        return true;
    pthread_mutex_lock(&timing->lock);
    for (const struct hpu_thread_buffer *buffer = timing->buffers; buffer;
         buffer = buffer->next_of_timing)
        timing->unbalanced += left_open(buffer);
    timing->unbalanced += (uint64_t)timing->in_run + (timing->epoch != HPU_SPAN_NO_STEP);
    hpu_timing_drain(timing);

    bool whole = !timing->lost_some;
    pthread_mutex_unlock(&timing->lock);
    return whole;
}

void hpu_timing_free(struct hpu_timing *timing)
{
    if (!timing)
        return;
    pthread_mutex_lock(&lives);
    for (struct hpu_thread_buffer *buffer = timing->buffers; buffer;
         buffer = buffer->next_of_timing) {
        hpu_free(buffer->memory);
        buffer->writer = NULL;
    }
    forget_orphans();
    pthread_mutex_unlock(&lives);
    hpu_text_ids_fini(&timing->ids);
    pthread_mutex_destroy(&timing->lock);
    hpu_free(timing);
}
