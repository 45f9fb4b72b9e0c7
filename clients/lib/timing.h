/* Live timing: what a handle from hputrace_new_spans has besides its writer.
 *
 * Each thread has a buffer, with its stack of open spans and a ring of finished ones. Beginning and
 * ending a span touches only the buffer. The sender thread empties the rings into the writer on
 * every tick, and sooner when a buffer wakes it; a thread that finds its ring full empties it
 * itself.
 *
 * Locks, outermost first: the one in timing.c for the life of buffers; a timing's; that of its ids;
 * the writer's. */
#pragma once

#include <time.h>

#include "clients/lib/text_ids.h"
#include "proto/span.h"

#define HPU_BUFFER_SPANS 8192U
#define HPU_BUFFER_WAKE_EVERY 2048U
#define HPU_BUFFER_DEPTH 1024U
#define HPU_BUFFER_CACHE_BITS 9

/* A span that has begun. */
struct hpu_opening {
    int64_t start;
    uint64_t children; /* Their durations. */
    uint32_t name, type, category;
    uint32_t step, epoch;
};

struct hpu_buffer_memory {
    struct hpu_span ring[HPU_BUFFER_SPANS];
    struct hpu_opening stack[HPU_BUFFER_DEPTH];
    /* By a hash of the caller's pointer, which is only a hint: the text there may have changed. */
    const struct hpu_text_with_id *cache[1 << HPU_BUFFER_CACHE_BITS];
};

/* It belongs to its thread, and outlives a handle that is freed first. */
struct hpu_thread_buffer {
    _Atomic(const struct hputrace *) writer; /* NULL once the handle is freed. */
    struct hpu_timing *timing;
    struct hpu_buffer_memory *memory;
    struct hpu_thread_buffer *next_of_thread, *next_of_timing;
    unsigned number;
    uint32_t track, batch_track;

    /* Only its thread writes these. */
    _Atomic uint32_t head;
    _Atomic uint32_t depth; /* Past HPU_BUFFER_DEPTH, spans are only counted. */
    _Atomic uint32_t step;  /* Of the open batch, or HPU_SPAN_NO_STEP. */
    struct hpu_opening batch;

    _Atomic uint32_t tail; /* Written under the timing's lock. */
};

struct hpu_timing {
    struct hputrace *writer;
    int64_t clock_offset;
    atomic_bool started;
    struct hpu_text_ids ids;
    _Atomic uint32_t epoch;                         /* The open one, or HPU_SPAN_NO_STEP. */
    _Atomic uint32_t last_step;                     /* Of this run. */
    _Atomic uint64_t unbalanced, too_deep, dropped; /* Not yet reported. */
    atomic_bool lacked_memory;                      /* For some thread's buffer. */

    pthread_mutex_t lock;              /* Guards all below. */
    struct hpu_thread_buffer *buffers; /* By number. */
    bool in_run, lost_some;
    struct hpu_opening open_run, open_epoch;
    uint32_t last_epoch;
};

/* Otherwise a library loaded by dlopen gets it from malloc, and the loader aborts if that fails. */
#define HPU_STATIC_TLS __attribute__((tls_model("initial-exec")))

/* The buffer that this thread used last. */
extern _Thread_local struct hpu_thread_buffer *hpu_thread_buffers HPU_STATIC_TLS;

/* For the writer. All but the first take NULL too. */
struct hpu_timing *hpu_timing_new(struct hputrace *writer);
void hpu_timing_start(struct hpu_timing *timing);
void hpu_timing_collect(struct hpu_timing *timing);
/* Returns whether the writer has taken every span. */
bool hpu_timing_stop(struct hpu_timing *timing);
void hpu_timing_free(struct hpu_timing *timing);

/* NULL unless the handle is timing spans now. */
struct hpu_timing *hpu_timing_of(const struct hputrace *writer);
/* Counts an end that has no begin on record. */
void hpu_timing_count_stray_end(const struct hputrace *writer);
/* With the lock held. */
void hpu_timing_drain(struct hpu_timing *timing);
void hpu_timing_send(struct hpu_timing *timing, const struct hpu_span *spans, size_t count);

struct hpu_thread_buffer *hpu_buffer_find(const struct hputrace *writer);
void hpu_buffer_name(struct hpu_thread_buffer *buffer, const char *name);
/* Sees that the ring has room for HPU_BUFFER_WAKE_EVERY more. */
void hpu_buffer_make_room(struct hpu_thread_buffer *buffer);

#define HPU_PEEK(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define HPU_POKE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_relaxed)

/* The calling thread's; NULL if there is nothing to do. */
HPU_INLINE struct hpu_thread_buffer *hpu_buffer_of(const struct hputrace *writer)
{
    struct hpu_thread_buffer *buffer = hpu_thread_buffers;

    if (!writer)
        return NULL;
    return HPU_LIKELY(buffer && HPU_PEEK(buffer->writer) == writer) ? buffer
                                                                    : hpu_buffer_find(writer);
}

/* A span is written in place, since a copy would stall on the stores that made it. */
HPU_INLINE struct hpu_span *hpu_buffer_next(struct hpu_thread_buffer *buffer)
{
    return &buffer->memory->ring[HPU_PEEK(buffer->head) % HPU_BUFFER_SPANS];
}

HPU_INLINE void hpu_buffer_publish(struct hpu_thread_buffer *buffer)
{
    uint32_t head = HPU_PEEK(buffer->head) + 1;

    __builtin_prefetch(&buffer->memory->ring[(head + 4) % HPU_BUFFER_SPANS], 1);
    atomic_store_explicit(&buffer->head, head, memory_order_release);
    if (HPU_UNLIKELY(head % HPU_BUFFER_WAKE_EVERY == 0))
        hpu_buffer_make_room(buffer);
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
