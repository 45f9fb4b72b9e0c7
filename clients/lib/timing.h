/* Live timing: what a handle from hputrace_new_spans has besides its writer.
 *
 * Each thread has a lane, with its stack of open spans and a ring of finished ones. Beginning and
 * ending a span touches only the lane. The keeper thread empties the rings into the writer on every
 * tick, and sooner when a lane wakes it; a thread that finds its ring full empties it itself.
 *
 * Locks, outermost first: the one in timing.c for the life of lanes; a timing's; that of its ids;
 * the writer's. */
#pragma once

#include <time.h>

#include "clients/lib/text_ids.h"
#include "proto/span.h"

#define HPU_LANE_SPANS 8192U
#define HPU_LANE_WAKE_EVERY 2048U
#define HPU_LANE_DEPTH 1024U
#define HPU_LANE_CACHE_BITS 9

/* A span that has begun. */
struct hpu_opening {
    int64_t start;
    uint64_t children; /* Their durations. */
    uint32_t name, type, category;
    uint32_t step, epoch;
};

struct hpu_lane_memory {
    struct hpu_span ring[HPU_LANE_SPANS];
    struct hpu_opening stack[HPU_LANE_DEPTH];
    /* By a hash of the caller's pointer, which is only a hint: the text there may have changed. */
    const struct hpu_text_with_id *cache[1 << HPU_LANE_CACHE_BITS];
};

/* It belongs to its thread, and outlives a handle that is freed first. */
struct hpu_thread_buffer {
    _Atomic(const struct hputrace *) writer; /* NULL once the handle is freed. */
    struct hpu_timing *timing;
    struct hpu_lane_memory *memory;
    struct hpu_thread_buffer *next_of_thread, *next_of_timing;
    unsigned number;
    uint32_t track, batch_track;

    /* Only its thread writes these. */
    _Atomic uint32_t head;
    _Atomic uint32_t depth; /* Past HPU_LANE_DEPTH, spans are only counted. */
    _Atomic uint32_t step;  /* Of the open batch, or HPU_SPAN_NO_STEP. */
    struct hpu_opening batch;

    _Atomic uint32_t tail; /* Written under the timing's lock. */
};

struct hpu_timing {
    struct hputrace *writer;
    int64_t clock_offset;
    atomic_bool started;
    struct hpu_text_ids ids;
    _Atomic uint32_t epoch;                /* The open one, or HPU_SPAN_NO_STEP. */
    _Atomic uint32_t last_step;            /* Of this run. */
    _Atomic uint64_t unbalanced, too_deep; /* Not yet reported. */

    pthread_mutex_t lock;            /* Guards all below. */
    struct hpu_thread_buffer *lanes; /* By number. */
    bool in_run, lost_some;
    struct hpu_opening open_run, open_epoch;
    uint32_t last_epoch;
};

/* The lane that this thread used last. */
extern _Thread_local struct hpu_thread_buffer *hpu_lanes;

/* For the writer. All but the first take NULL too. */
struct hpu_timing *hpu_timing_new(struct hputrace *writer);
void hpu_timing_start(struct hpu_timing *timing);
void hpu_timing_collect(struct hpu_timing *timing);
/* Returns whether the writer has taken every span. */
bool hpu_timing_stop(struct hpu_timing *timing);
void hpu_timing_free(struct hpu_timing *timing);

/* NULL unless the handle is timing spans now. */
struct hpu_timing *hpu_timing_of(const struct hputrace *writer);
/* With the lock held. */
void hpu_timing_drain(struct hpu_timing *timing);
void hpu_timing_send(struct hpu_timing *timing, const struct hpu_span *spans, size_t count);

struct hpu_thread_buffer *hpu_lane_find(const struct hputrace *writer);
void hpu_lane_name(struct hpu_thread_buffer *lane, const char *name);
/* Sees that the ring has room for HPU_LANE_WAKE_EVERY more. */
void hpu_lane_make_room(struct hpu_thread_buffer *lane);

#define HPU_PEEK(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define HPU_POKE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)

/* The calling thread's; NULL if there is nothing to do. */
HPU_INLINE struct hpu_thread_buffer *hpu_lane_of(const struct hputrace *writer)
{
    struct hpu_thread_buffer *lane = hpu_lanes;

    if (!writer)
        return NULL;
    return HPU_LIKELY(lane && HPU_PEEK(lane->writer) == writer) ? lane : hpu_lane_find(writer);
}

/* A span is written in place, since a copy would stall on the stores that made it. */
HPU_INLINE struct hpu_span *hpu_lane_next(struct hpu_thread_buffer *lane)
{
    return &lane->memory->ring[HPU_PEEK(lane->head) % HPU_LANE_SPANS];
}

HPU_INLINE void hpu_lane_publish(struct hpu_thread_buffer *lane)
{
    uint32_t head = HPU_PEEK(lane->head) + 1;

    __builtin_prefetch(&lane->memory->ring[(head + 4) % HPU_LANE_SPANS], 1);
    atomic_store_explicit(&lane->head, head, memory_order_release);
    if (HPU_UNLIKELY(head % HPU_LANE_WAKE_EVERY == 0))
        hpu_lane_make_room(lane);
}

HPU_INLINE int64_t hpu_timing_clock(const struct hpu_timing *timing, int64_t given)
{
    struct timespec now;

    if (given != HPUTRACE_NOW)
        return given;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return timing->clock_offset + now.tv_sec * 1000000000 + now.tv_nsec;
}

/* One that ends before it starts takes no time. */
HPU_INLINE void hpu_opening_close(const struct hpu_opening *opening, int64_t end, uint32_t track,
                                  struct hpu_span *span)
{
    uint64_t duration = end > opening->start ? (uint64_t)end - (uint64_t)opening->start : 0;

    *span = (struct hpu_span){
        .start = opening->start,
        .duration = duration,
        .self = duration - HPU_MIN(duration, opening->children),
        .name = opening->name,
        .type = opening->type,
        .category = opening->category,
        .track = track,
        .step = opening->step,
        .epoch = opening->epoch,
        .flags = HPU_SPAN_HAS_START,
    };
}
