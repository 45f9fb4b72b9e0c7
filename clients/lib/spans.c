/* The public calls for spans. The clock is read last in a begin and first in an end, so that the
 * library's own work stays outside the span. */
#include "base/clock.h"
#include "clients/lib/timing.h"

HPU_INLINE uint32_t id_of(struct hpu_thread_buffer *buffer, const char *text, bool is_name)
{
    if (!text)
        return 0;

    size_t slot = (uintptr_t)text * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HPU_BUFFER_CACHE_BITS);
    const struct hpu_text_with_id **cached = &buffer->memory->cache[slot];

    if (HPU_UNLIKELY(!*cached || strcmp((*cached)->text, text) != 0))
        *cached = hpu_text_ids_get(&buffer->timing->ids, text, is_name);
    return hpu_id_or_pooled(*cached);
}

HPU_INLINE void begin(struct hputrace *trace, const char *name, const char *type,
                      const char *category, int64_t time)
{
    struct hpu_thread_buffer *buffer = hpu_buffer_of(trace);

    if (!buffer)
        return;

    uint32_t depth = HPU_PEEK(buffer->depth);
    HPU_POKE(buffer->depth, depth + 1);
    if (HPU_UNLIKELY(depth >= HPU_BUFFER_DEPTH)) {
        buffer->timing->too_deep++;
        return;
    }

    struct hpu_opening *opening = &buffer->memory->stack[depth];
    opening->children = 0;
    opening->name = id_of(buffer, name, true);
    opening->type = id_of(buffer, type, false);
    opening->category = id_of(buffer, category, false);
    opening->step = HPU_PEEK(buffer->step);
    opening->epoch = HPU_PEEK(buffer->timing->epoch);
    opening->start = hpu_timing_clock(buffer->timing, time);
}

HPU_INLINE void end(struct hputrace *trace, int64_t time)
{
    struct hpu_thread_buffer *buffer = hpu_buffer_of(trace);

    if (HPU_UNLIKELY(!buffer || HPU_PEEK(buffer->depth) == 0)) {
        hpu_timing_count_stray_end(trace);
        return;
    }
    time = hpu_timing_clock(buffer->timing, time);

    const uint32_t depth = HPU_PEEK(buffer->depth) - 1;
    HPU_POKE(buffer->depth, depth);
    if (HPU_UNLIKELY(depth >= HPU_BUFFER_DEPTH))
        return;

    struct hpu_opening *opening = &buffer->memory->stack[depth];
    struct hpu_span *span = hpu_buffer_next(buffer);

    hpu_opening_close(opening, time, buffer->track, span);
    span->depth = (uint16_t)depth;
    if (depth > 0)
        opening[-1].children += span->duration;
    hpu_buffer_publish(buffer);
}

void hputrace_begin(struct hputrace *trace, const char *name)
{
    begin(trace, name, NULL, NULL, HPUTRACE_NOW);
}

void hputrace_begin_at(struct hputrace *trace, const char *name, const char *type,
                       const char *category, int64_t time)
{
    begin(trace, name, type, category, time);
}

void hputrace_end(struct hputrace *trace)
{
    end(trace, HPUTRACE_NOW);
}

void hputrace_end_at(struct hputrace *trace, int64_t time)
{
    end(trace, time);
}

void hputrace_name_thread(struct hputrace *trace, const char *name)
{
    struct hpu_thread_buffer *buffer = hpu_buffer_of(trace);

    if (buffer && name)
        hpu_buffer_name(buffer, name);
}

int64_t hputrace_now(const struct hputrace *trace)
{
    const struct hpu_timing *timing = hpu_writer_timing(trace);

    return timing ? hpu_timing_clock(timing, HPUTRACE_NOW) : (int64_t)hpu_wall_ns();
}
