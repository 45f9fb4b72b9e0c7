/* From the mockup's records in a ring to the events and marks of a stream, with a clock of the
 * test's own. */
#include "clients/feed/board/board.h"

#include <math.h>

#include "base/clock.h"
#include "base/random.h"
#include "clients/lib/outbox.h"
#include "clients/mockup/encode.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "hpu/program/insn.h"
#include "tests/support/answer.h"

SUITE(board);

#define SLOTS 4096
#define NS_PER_CYCLE 2.5

struct rig {
    struct hpu_ring_record memory[SLOTS];
    size_t head;
    struct hpu_encoder encoder;
    uint64_t now_ns;

    struct hpu_board board;
    struct hpu_ring *ring;
    struct hpu_sink sink;
    struct hpu_buf events, marks;
    uint64_t lost;
    struct hpu_tie tie; /* The latest. */
};

struct trace {
    struct hpu_event *events;
    size_t count;
};

static long read_memory(struct hpu_ring_host *host, void *out, size_t size, uint64_t offset)
{
    struct rig *rig = HPU_OWNER(host, struct rig, board.host);

    size = HPU_MIN(size, sizeof rig->memory - offset);
    memcpy(out, (char *)rig->memory + offset, size);
    return (long)size;
}

static int take_records(struct hpu_sink *sink, const void *records, size_t count,
                        struct hpu_error *err)
{
    (void)err;
    hpu_buf_append(&HPU_OWNER(sink, struct rig, sink)->events, records,
                   count * sizeof(struct hpu_event));
    return 0;
}

static int take_mark(struct hpu_sink *sink, const struct hpu_mark *mark, struct hpu_error *err)
{
    struct rig *rig = HPU_OWNER(sink, struct rig, sink);

    (void)err;
    if (mark->kind == HPU_MARK_CLOCK || mark->kind == HPU_MARK_BREAK)
        rig->tie = mark->tie;
    rig->lost += mark->kind == HPU_MARK_LOSS ? mark->count : 0;
    hpu_buf_printf(&rig->marks, "%s%s", rig->marks.size ? " " : "",
                   mark->kind == HPU_MARK_NOTE ? mark->code.data : hpu_mark_type(mark->kind));
    return 0;
}

static void free_rig(void *memory)
{
    struct rig *rig = memory;

    hpu_board_fini(&rig->board);
    hpu_ring_free(rig->ring);
    hpu_buf_fini(&rig->events);
    hpu_buf_fini(&rig->marks);
    free(rig);
}

static void load_bitstream(struct rig *rig, enum hpu_record_layout layout)
{
    rig->encoder = (struct hpu_encoder){layout, .board = true};
    rig->head = 0;
}

static struct rig *new_rig(enum hpu_record_layout layout)
{
    struct rig *rig = keep(hpu_alloc(1, sizeof *rig), free_rig);

    load_bitstream(rig, layout);
    rig->sink = (struct hpu_sink){NULL, take_records, take_mark};
    hpu_board_init(&rig->board, &rig->sink, (struct hpu_board_settings){HPU_LAYOUTS, 0, 400});
    rig->board.host.read = read_memory;
    return rig;
}

static void attach(struct rig *rig, bool backlog)
{
    rig->ring = hpu_ring_new(&rig->board.host, SLOTS, backlog);
    hpu_ring_poll(rig->ring, rig->now_ns);
}

static struct trace simulate(uint64_t iops, uint64_t first_cycle, uint64_t gap)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload;
    struct hpu_error err;
    struct trace trace;

    config.iops = iops;
    config.first_cycle = first_cycle;
    config.gap = gap;
    cr_assert_eq(hpu_workload_generate(&workload, "mix", 8, iops, &err), 0);
    trace.events = keep(hpu_model_run(&config, &workload, &trace.count, &err), free);
    hpu_workload_fini(&workload);
    return trace;
}

static void write_unwatched(struct rig *rig, const struct hpu_event *events, size_t count)
{
    struct hpu_buf bytes = {0};

    hpu_encode(&rig->encoder, events, count, &bytes);
    for (size_t i = 0; i < count; i++, rig->head = (rig->head + 1) % SLOTS)
        memcpy(&rig->memory[rig->head], bytes.data + i * sizeof *rig->memory, sizeof *rig->memory);
    hpu_buf_fini(&bytes);
}

/* Writes the events at their own pace while the follower polls. */
static void write_watched(struct rig *rig, struct trace trace)
{
    const uint64_t step_ns = 10 * HPU_MS, step_cycles = (uint64_t)((double)step_ns / NS_PER_CYCLE);
    size_t done = 0;

    for (uint64_t time = trace.events[0].time + 1; done < trace.count; time += step_cycles) {
        size_t due = done;

        while (due < trace.count && trace.events[due].time < time)
            due++;
        write_unwatched(rig, trace.events + done, due - done);
        done = due;
        hpu_ring_poll(rig->ring, rig->now_ns += step_ns);
    }
    hpu_ring_finish(rig->ring, rig->now_ns);
}

/* The last `count` events received are the trace's last, with their times shifted by whole wraps.
 */
static void assert_ends_with(struct rig *rig, struct trace trace, size_t count)
{
    cr_assert_geq(rig->events.size, count * sizeof *trace.events);

    const struct hpu_event *got = (struct hpu_event *)(rig->events.data + rig->events.size) - count;
    const struct hpu_event *expected = trace.events + trace.count - count;
    uint64_t shift = expected->time - got->time;

    cr_assert_eq((uint32_t)shift, 0);
    for (size_t i = 0; i < count; i++) {
        bool stale = expected[i].kind == HPU_REFILL;
        bool word_kept = !stale && hpu_insn_unit(expected[i].word) != HPU_UNIT_SYNC;

        if (got[i].time + shift != expected[i].time || got[i].kind != expected[i].kind ||
            got[i].flags != (stale ? HPU_EVENT_STALE : 0) ||
            (word_kept &&
             (got[i].word != expected[i].word || got[i].sync_id != expected[i].sync_id % 16)))
            cr_assert_fail("event %zu of %zu differs", i, count);
    }
}

static void assert_received(struct rig *rig, size_t count, const char *marks)
{
    assert_same(hpu_buf_text(&rig->marks), marks);
    cr_assert_eq(rig->events.size / sizeof(struct hpu_event), count);
}

Test(board, every_layout_gives_the_events_that_were_written_across_laps_and_a_counter_wrap)
{
    struct trace trace = simulate(40, UINT32_MAX - 30000000, 100000);

    for (enum hpu_record_layout layout = HPU_ENCODE_B16; layout <= HPU_ENCODE_P28; layout++) {
        struct rig *rig = new_rig(layout);

        attach(rig, false);
        write_watched(rig, trace);
        assert_received(rig, trace.count, "");
        assert_ends_with(rig, trace, trace.count);
    }
}

Test(board, the_hosts_clock_counts_the_wraps_in_a_long_silence)
{
    static const uint64_t gaps[] = {3000000000, 4294967000, 4294967296, 4294970000, 24000000000};

    for (size_t i = 0; i < HPU_COUNT(gaps); i++) {
        struct trace trace = simulate(3, 5, gaps[i]);
        struct rig *rig = new_rig(i % 2 ? HPU_ENCODE_P28 : HPU_ENCODE_B16);

        attach(rig, false);
        write_watched(rig, trace);
        assert_received(rig, trace.count, "");
        assert_ends_with(rig, trace, trace.count);
    }
}

Test(board, the_backlog_of_a_wrapped_ring_at_rest_comes_oldest_first)
{
    for (uint64_t iops = 24; iops < 50; iops++) {
        struct trace trace = simulate(iops, iops << 27, 100000);
        struct rig *rig = new_rig(HPU_ENCODE_P28);

        write_unwatched(rig, trace.events, trace.count);
        attach(rig, true);
        hpu_ring_finish(rig->ring, 0);
        assert_received(rig, SLOTS, "");
        assert_ends_with(rig, trace, SLOTS);
    }
}

Test(board, a_backlog_leaves_out_what_the_memory_held_at_power_up)
{
    struct trace trace = simulate(2, 0, 100000);
    struct rig *rig = new_rig(HPU_ENCODE_B16);
    uint64_t seed = 1;

    for (size_t i = 0; i < sizeof rig->memory; i++)
        ((uint8_t *)rig->memory)[i] = (uint8_t)hpu_random(&seed);
    write_unwatched(rig, trace.events, trace.count);
    attach(rig, true);
    hpu_ring_finish(rig->ring, 0);
    assert_received(rig, trace.count, "invalid-record");
    assert_ends_with(rig, trace, trace.count);
}

Test(board, a_lap_is_a_loss_of_the_overwritten_records_and_the_one_that_was_next)
{
    struct trace trace = simulate(36, 0, 100000);
    struct rig *rig = new_rig(HPU_ENCODE_B16);
    const size_t watched = trace.count - SLOTS - 1234;

    attach(rig, false);
    write_watched(rig, (struct trace){trace.events, watched});
    write_unwatched(rig, trace.events + watched, trace.count - watched);
    hpu_ring_finish(rig->ring, rig->now_ns);
    assert_received(rig, watched + SLOTS - 1, "loss ring-lapped");
    cr_assert_eq(rig->lost, 1234 + 1);
    assert_ends_with(rig, trace, SLOTS - 1);
}

Test(board, a_reset_is_a_break_and_may_bring_another_layout)
{
    struct trace before = simulate(3, 0, 100000), after = simulate(4, 900000000, 100000);
    struct rig *rig = new_rig(HPU_ENCODE_P28);

    attach(rig, false);
    write_watched(rig, before);
    load_bitstream(rig, HPU_ENCODE_B16);
    write_watched(rig, after);
    assert_received(rig, before.count + after.count, "break board-reset");
    assert_ends_with(rig, after, after.count);
}

Test(board, a_corrupt_record_is_one_lost_event)
{
    struct trace trace = simulate(1, 0, 100000);
    struct rig *rig = new_rig(HPU_ENCODE_B16);

    attach(rig, false);
    write_unwatched(rig, trace.events, trace.count);
    rig->memory[50].beats[0] = 0x77777777;
    hpu_ring_finish(rig->ring, 0);
    assert_received(rig, trace.count - 1, "loss invalid-record");
    cr_assert_eq(rig->lost, 1);
}

#define BOOT_NS (UINT64_C(1740830400) * HPU_SECOND)

static const struct rig *clocked_rig;

static void read_clocks(struct hpu_sighting *sighting)
{
    sighting->now_ns = clocked_rig->now_ns;
    sighting->wall_ns = BOOT_NS + clocked_rig->now_ns;
}

static void poll_until(struct rig *rig, uint64_t until_ms)
{
    while (rig->now_ns < until_ms * HPU_MS)
        hpu_ring_poll(rig->ring, rig->now_ns += 25 * HPU_MS);
}

/* An IOp runs at 1 s, and another at `ran_ms`, while the feed is paused. Returns the error in the
 * date of the second, or -1 if it has none. */
static double error_ms_after_pause(uint64_t paused_ms, uint64_t ran_ms, uint64_t woken_ms)
{
    struct rig *rig = new_rig(HPU_ENCODE_B16);
    const struct trace first = simulate(1, 400000 * UINT64_C(1000), 0);
    const struct trace second = simulate(1, 400000 * ran_ms, 0);

    clocked_rig = rig;
    rig->board.read_clocks = read_clocks;
    rig->now_ns = HPU_MS;
    attach(rig, false);
    poll_until(rig, 1000);
    write_unwatched(rig, first.events, first.count);
    poll_until(rig, paused_ms);
    write_unwatched(rig, second.events, second.count);
    rig->now_ns = woken_ms * HPU_MS;
    poll_until(rig, woken_ms + 200);

    const struct hpu_event *events = (const struct hpu_event *)rig->events.data;
    cr_assert_eq(rig->events.size / sizeof *events, first.count + second.count);

    const uint64_t wall_ns = hpu_tie_wall_ns(&rig->tie, events[first.count].time);
    return wall_ns == HPU_UNDATED ? -1 : fabs((double)(wall_ns - BOOT_NS) / 1e6 - (double)ran_ms);
}

/* The counter's period is 10,737 ms. */
Test(board, an_iop_that_ran_in_a_pause_is_dated_only_if_one_number_of_wraps_fits)
{
    static const uint64_t sure[][3] = {
        {3000, 4000, 9000}, {3000, 10000, 15000}, {30000, 38000, 39000}, {30000, 30500, 39000}};

    for (size_t i = 0; i < HPU_COUNT(sure); i++) {
        const double error_ms = error_ms_after_pause(sure[i][0], sure[i][1], sure[i][2]);

        cr_assert(error_ms >= 0 && error_ms < 100, "case %zu is %f ms out", i, error_ms);
    }
    cr_assert_eq(error_ms_after_pause(3000, 15000, 16000), -1);
    cr_assert_eq(error_ms_after_pause(3000, 4000, 60000), -1);
}

Test(board, the_largest_map_fits_the_outbox_wherever_its_block_ends)
{
    static const struct hpu_ring_map map = {.slots = HPU_RING_RECORDS};
    const struct hpu_mark mark = hpu_ring_map_mark(&map);
    struct hpu_outbox outbox;
    size_t bytes = 0;

    cr_assert(hpu_outbox_init(&outbox, HPU_RECORD_EVENT));
    for (int i = 0; i < 20; i++)
        cr_assert(hpu_outbox_add_mark(&outbox, &mark, false));
    for (struct hpu_text next; (next = hpu_outbox_unsent(&outbox)).size > 0; bytes += next.size) {
        cr_assert_leq(next.size, HPU_OUTBOX_BLOCK);
        outbox.sent += next.size;
    }
    cr_assert_gt(bytes, 20 * sizeof map.samples);
    hpu_outbox_fini(&outbox);
}
