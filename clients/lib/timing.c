/* The lives of a timing and its lanes, and the way from a ring to the writer. */
#include "clients/lib/timing.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"

_Thread_local struct hpu_thread_buffer *hpu_lanes;

/* Keeps a thread that exits and a handle that is freed from meeting in a lane. */
static pthread_mutex_t lives = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key;
static bool has_exit_key;

void hpu_timing_send(struct hpu_timing *timing, const struct hpu_span *spans, size_t count)
{
    timing->lost_some |= hpu_writer_records(timing->writer, spans, count) < 0;
}

static void drain_lane(struct hpu_thread_buffer *lane)
{
    uint32_t head = atomic_load_explicit(&lane->head, memory_order_acquire);

    for (uint32_t tail = HPU_PEEK(lane->tail); tail != head;) {
        uint32_t at = tail % HPU_LANE_SPANS, count = HPU_MIN(head - tail, HPU_LANE_SPANS - at);

        hpu_timing_send(lane->timing, &lane->memory->ring[at], count);
        atomic_store_explicit(&lane->tail, tail += count, memory_order_release);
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
    for (struct hpu_thread_buffer *lane = timing->lanes; lane; lane = lane->next_of_timing)
        drain_lane(lane);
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

void hpu_lane_make_room(struct hpu_thread_buffer *lane)
{
    struct hpu_timing *timing = lane->timing;
    uint32_t used = HPU_PEEK(lane->head) - atomic_load_explicit(&lane->tail, memory_order_acquire);
    int hosts_errno = errno;

    if (used <= HPU_LANE_SPANS - HPU_LANE_WAKE_EVERY) {
        hpu_writer_wake(timing->writer);
    } else {
        pthread_mutex_lock(&timing->lock);
        drain_lane(lane);
        pthread_mutex_unlock(&timing->lock);
    }
    errno = hosts_errno;
}

static uint64_t left_open(const struct hpu_thread_buffer *lane)
{
    return HPU_PEEK(lane->depth) + (uint64_t)(HPU_PEEK(lane->step) != HPU_SPAN_NO_STEP);
}

static void leave_timing(struct hpu_thread_buffer *lane)
{
    struct hpu_timing *timing = lane->timing;
    struct hpu_thread_buffer **link = &timing->lanes;

    pthread_mutex_lock(&timing->lock);
    if (timing->started)
        drain_lane(lane);
    timing->unbalanced += left_open(lane);
    while (*link != lane)
        link = &(*link)->next_of_timing;
    *link = lane->next_of_timing;
    pthread_mutex_unlock(&timing->lock);
    free(lane->memory);
}

static void on_thread_exit(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lives);
    for (struct hpu_thread_buffer *lane; (lane = hpu_lanes); free(lane)) {
        hpu_lanes = lane->next_of_thread;
        if (lane->writer)
            leave_timing(lane);
    }
    pthread_mutex_unlock(&lives);
}

/* Of this thread's lanes, frees those whose handles are gone. The caller holds `lives`. */
static void forget_orphans(void)
{
    for (struct hpu_thread_buffer **link = &hpu_lanes, *lane; (lane = *link);) {
        if (lane->writer) {
            link = &lane->next_of_thread;
        } else {
            *link = lane->next_of_thread;
            free(lane);
        }
    }
}

/* A child's one thread starts afresh. Whoever held `lives` is not there to release it. */
static void on_fork(void)
{
    hpu_lanes = NULL;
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

void hpu_lane_name(struct hpu_thread_buffer *lane, const char *name)
{
    char batches[HPU_NAME_SIZE];

    snprintf(batches, sizeof batches, "batches of %s", name);
    lane->track = hpu_id_or_pooled(hpu_text_ids_get(&lane->timing->ids, name, false));
    lane->batch_track = hpu_id_or_pooled(hpu_text_ids_get(&lane->timing->ids, batches, false));
}

/* It takes the lowest free number, so that short-lived threads do not use up the names. */
static void join_timing(struct hpu_thread_buffer *lane)
{
    struct hpu_timing *timing = lane->timing;
    struct hpu_thread_buffer **link = &timing->lanes;
    char name[32];

    pthread_mutex_lock(&timing->lock);
    for (lane->number = 1; *link && (*link)->number == lane->number; lane->number++)
        link = &(*link)->next_of_timing;
    lane->next_of_timing = *link;
    *link = lane;
    pthread_mutex_unlock(&timing->lock);
    snprintf(name, sizeof name, "thread %u", lane->number);
    hpu_lane_name(lane, name);
}

static struct hpu_thread_buffer *new_lane(struct hpu_timing *timing)
{
    struct hpu_thread_buffer *lane = calloc(1, sizeof *lane);
    struct hpu_lane_memory *memory = aligned_alloc(sizeof(struct hpu_span), sizeof *memory);

    if (!lane || !memory || !has_exit_key || pthread_setspecific(exit_key, &exit_key) != 0) {
        free(lane);
        free(memory);
        return NULL;
    }
    memset(memory->cache, 0, sizeof memory->cache);
    *lane = (struct hpu_thread_buffer){timing->writer, timing, memory, .step = HPU_SPAN_NO_STEP};
    join_timing(lane);
    pthread_mutex_lock(&lives);
    forget_orphans();
    pthread_mutex_unlock(&lives);
    return lane;
}

struct hpu_timing *hpu_timing_of(const struct hputrace *writer)
{
    struct hpu_timing *timing = hpu_writer_timing(writer);

    return timing && timing->started ? timing : NULL;
}

struct hpu_thread_buffer *hpu_lane_find(const struct hputrace *writer)
{
    struct hpu_timing *timing = hpu_timing_of(writer);
    struct hpu_thread_buffer **link = &hpu_lanes, *lane;
    int hosts_errno = errno;

    if (!timing)
        return NULL;
    while ((lane = *link) && HPU_PEEK(lane->writer) != writer)
        link = &lane->next_of_thread;
    if (lane)
        *link = lane->next_of_thread;
    else
        lane = new_lane(timing);
    if (lane) {
        lane->next_of_thread = hpu_lanes;
        hpu_lanes = lane;
    }
    errno = hosts_errno;
    return lane;
}

struct hpu_timing *hpu_timing_new(struct hputrace *writer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct hpu_timing *timing = calloc(1, sizeof *timing);

    if (!timing || !hpu_text_ids_init(&timing->ids, writer)) {
        free(timing);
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
    for (const struct hpu_thread_buffer *lane = timing->lanes; lane; lane = lane->next_of_timing)
        timing->unbalanced += left_open(lane);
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
    for (struct hpu_thread_buffer *lane = timing->lanes; lane; lane = lane->next_of_timing) {
        free(lane->memory);
        lane->writer = NULL;
    }
    forget_orphans();
    pthread_mutex_unlock(&lives);
    hpu_text_ids_fini(&timing->ids);
    pthread_mutex_destroy(&timing->lock);
    free(timing);
}
