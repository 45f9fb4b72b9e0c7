/* The public calls for runs, epochs and batches. These have tracks of their own, so they need not
 * nest with a thread's spans, and take nothing from those spans' own time. */
#include <errno.h>

#include "clients/lib/timing.h"

static uint32_t id_of(struct hpu_timing *timing, const char *text)
{
    return hpu_id_or_pooled(hpu_text_ids_get(&timing->ids, text, false));
}

static struct hpu_opening opening_of(struct hpu_timing *timing, const char *name, uint32_t step,
                                     int64_t time)
{
    uint32_t id = id_of(timing, name);

    return (struct hpu_opening){
        .start = hpu_timing_clock(timing, time), .name = id, .step = step, .epoch = timing->epoch};
}

static void send_closed(struct hpu_timing *timing, const struct hpu_opening *opening,
                        enum hpu_span_role role, int64_t time)
{
    struct hpu_span span;

    hpu_opening_close(opening, time, id_of(timing, "training"), &span);
    span.role = (uint8_t)role;
    span.depth = timing->in_run;
    timing->open_run.children += span.duration;
    hpu_timing_send(timing, &span, 1);
}

static void abandon_epoch(struct hpu_timing *timing)
{
    timing->unbalanced += atomic_exchange(&timing->epoch, HPU_SPAN_NO_STEP) != HPU_SPAN_NO_STEP;
}

static void begin_run(struct hpu_timing *timing, int64_t time)
{
    abandon_epoch(timing);
    timing->unbalanced += timing->in_run;
    hputrace_break(timing->writer); /* What came before is no part of it. */
    timing->last_step = timing->last_epoch = 0;
    timing->open_run = opening_of(timing, "run", HPU_SPAN_NO_STEP, time);
    timing->in_run = true;
}

static void end_run(struct hpu_timing *timing, int64_t time)
{
    if (!timing->in_run) {
        timing->unbalanced++;
        return;
    }
    abandon_epoch(timing);
    timing->in_run = false;
    send_closed(timing, &timing->open_run, HPU_SPAN_RUN, time);
}

static void begin_epoch(struct hpu_timing *timing, int64_t time)
{
    abandon_epoch(timing);
    timing->epoch = ++timing->last_epoch;
    timing->open_epoch = opening_of(timing, "epoch", HPU_SPAN_NO_STEP, time);
}

static void end_epoch(struct hpu_timing *timing, int64_t time)
{
    if (atomic_exchange(&timing->epoch, HPU_SPAN_NO_STEP) == HPU_SPAN_NO_STEP)
        timing->unbalanced++;
    else
        send_closed(timing, &timing->open_epoch, HPU_SPAN_EPOCH, time);
}

/* Every thread's finished batches go first, so that an epoch or a run is whole when it arrives. */
static void turn(struct hputrace *trace, void (*act)(struct hpu_timing *, int64_t), int64_t time)
{
    struct hpu_timing *timing = hpu_timing_of(trace);
    int hosts_errno = errno;

    if (!timing)
        return;
    time = hpu_timing_clock(timing, time);
    pthread_mutex_lock(&timing->lock);
    hpu_timing_drain(timing);
    act(timing, time);
    pthread_mutex_unlock(&timing->lock);
    errno = hosts_errno;
}

void hputrace_run_begin_at(struct hputrace *trace, int64_t time)
{
    turn(trace, begin_run, time);
}

void hputrace_run_end_at(struct hputrace *trace, int64_t time)
{
    turn(trace, end_run, time);
}

void hputrace_epoch_begin_at(struct hputrace *trace, int64_t time)
{
    turn(trace, begin_epoch, time);
}

void hputrace_epoch_end_at(struct hputrace *trace, int64_t time)
{
    turn(trace, end_epoch, time);
}

void hputrace_batch_begin_at(struct hputrace *trace, int64_t time)
{
    struct hpu_thread_buffer *buffer = hpu_buffer_of(trace);

    if (!buffer)
        return;
    if (HPU_PEEK(buffer->step) != HPU_SPAN_NO_STEP)
        buffer->timing->unbalanced++;

    uint32_t step = ++buffer->timing->last_step % HPU_SPAN_NO_STEP;
    HPU_POKE(buffer->step, step);
    buffer->batch = opening_of(buffer->timing, "batch", step, time);
}

void hputrace_batch_end_at(struct hputrace *trace, uint64_t samples, int64_t time)
{
    struct hpu_thread_buffer *buffer = hpu_buffer_of(trace);

    if (!buffer || HPU_PEEK(buffer->step) == HPU_SPAN_NO_STEP) {
        hpu_timing_count_stray_end(trace);
        return;
    }

    struct hpu_span *span = hpu_buffer_next(buffer);
    hpu_opening_close(&buffer->batch, hpu_timing_clock(buffer->timing, time), buffer->batch_track,
                      span);
    span->role = HPU_SPAN_STEP;
    span->items = samples;
    HPU_POKE(buffer->step, HPU_SPAN_NO_STEP);
    hpu_buffer_publish(buffer);
}

void hputrace_run_begin(struct hputrace *trace)
{
    hputrace_run_begin_at(trace, HPUTRACE_NOW);
}

void hputrace_run_end(struct hputrace *trace)
{
    hputrace_run_end_at(trace, HPUTRACE_NOW);
}

void hputrace_epoch_begin(struct hputrace *trace)
{
    hputrace_epoch_begin_at(trace, HPUTRACE_NOW);
}

void hputrace_epoch_end(struct hputrace *trace)
{
    hputrace_epoch_end_at(trace, HPUTRACE_NOW);
}

void hputrace_batch_begin(struct hputrace *trace)
{
    hputrace_batch_begin_at(trace, HPUTRACE_NOW);
}

void hputrace_batch_end(struct hputrace *trace, uint64_t samples)
{
    hputrace_batch_end_at(trace, samples, HPUTRACE_NOW);
}
