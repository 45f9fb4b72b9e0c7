/* Only its last record tells whether a dump has wrapped, and reading a gigabyte of JSON twice would
 * double the time. So while a file may still be one ring, its events are held in a spool. At its
 * end they are searched for the seam and sent from there. A file that outgrows a ring, and any
 * pipe, goes straight through. On either path, events pass send_block, which marks the breaks. */
#include "clients/feed/events/timeline.h"

#include <inttypes.h>

#define BLOCK (HPU_TIMELINE_EVENTS - HPU_SEAM_WINDOW)
#define HELD_LOSSES_BYTES HPU_MIB

struct loss {
    uint64_t before, count; /* `before` is the number of an event. */
};

static uint64_t held_count(const struct hpu_timeline *timeline)
{
    return timeline->held.size / sizeof(struct hpu_event);
}

static int read_held(const struct hpu_timeline *timeline, uint64_t from, struct hpu_event *out,
                     size_t count, struct hpu_error *err)
{
    return hpu_spool_read(&timeline->held, from * sizeof *out, out, count * sizeof *out, err);
}

static int send_loss(struct hpu_timeline *timeline, uint64_t count, struct hpu_error *err)
{
    timeline->previous.kind = 0;
    return hpu_input_mark(timeline->input, (struct hpu_mark){.kind = HPU_MARK_LOSS, .count = count},
                          err);
}

/* Returns the index of the first event from `from` on that follows a long silence, or `count`. */
static size_t find_silence(const struct hpu_event *events, size_t from, size_t count, uint64_t time)
{
    while (from < count && events[from].time - time < HPU_LONG_SILENCE)
        time = events[from++].time;
    return from;
}

/* Sends `count` events. `available` may be looked at. */
static int send_block(struct hpu_timeline *timeline, const struct hpu_event *events, size_t count,
                      size_t available, struct hpu_error *err)
{
    struct hpu_input *input = timeline->input;
    size_t done = 0;

    if (count == 0)
        return 0;
    for (size_t at = !timeline->previous.kind; !timeline->simulated && at < count; at++) {
        at = find_silence(events, at, count, at ? events[at - 1].time : timeline->previous.time);

        const struct hpu_event *before = at ? &events[at - 1] : &timeline->previous;
        if (at == count ||
            hpu_junction_judge(before, &events[at], available - at) != HPU_JUNCTION_BROKEN)
            continue;
        hpu_input_note(input, "discontinuous", 1, HPU_NONE,
                       "event %" PRIu64
                       " does not continue the one before it: events were lost, or "
                       "this is a wrapped ring, which --seam %" PRIu64 " reads from there",
                       timeline->sent + at, timeline->sent + at);
        if (hpu_input_records(input, events + done, at - done, err) < 0 ||
            hpu_input_mark(input, (struct hpu_mark){.kind = HPU_MARK_BREAK}, err) < 0)
            return -1;
        done = at;
    }
    timeline->previous = events[count - 1];
    timeline->sent += count;
    return hpu_input_records(input, events + done, count - done, err);
}

/* Sends held events [from, to). Their times go on from the latest sent, if `rebase` is set. */
static int send_held(struct hpu_timeline *timeline, uint64_t from, uint64_t to, bool rebase,
                     struct hpu_event *block, struct hpu_error *err)
{
    const struct loss *losses = (const struct loss *)timeline->held_losses.data;
    size_t next = 0, loss_count = timeline->held_losses.size / sizeof *losses;

    while (next < loss_count && losses[next].before < from)
        next++;
    for (size_t count; from < to; from += count) {
        if (next < loss_count && losses[next].before == from &&
            send_loss(timeline, losses[next++].count, err) < 0)
            return -1;

        uint64_t end = next < loss_count ? HPU_MIN(losses[next].before, to) : to;
        size_t available = HPU_MIN(end - from, HPU_TIMELINE_EVENTS);
        uint64_t time = timeline->previous.time;

        count = HPU_MIN(available, BLOCK);
        if (read_held(timeline, from, block, available, err) < 0)
            return -1;
        for (size_t i = 0; rebase && i < available; i++)
            block[i].time = time = hpu_unwrap_time(time, (uint32_t)block[i].time);
        if (timeline->decoder->sync_format)
            hpu_sync_apply(block, count, timeline->decoder->sync_format);
        if (send_block(timeline, block, count, available, err) < 0)
            return -1;
    }
    return 0;
}

/* Sends all that is held, from event `oldest` round to the one before it. */
static int release(struct hpu_timeline *timeline, uint64_t oldest, struct hpu_error *err)
{
    struct hpu_event *block = hpu_realloc(NULL, HPU_TIMELINE_EVENTS, sizeof *block);
    int result = send_held(timeline, oldest, held_count(timeline), oldest > 0, block, err);

    if (result == 0)
        result = send_held(timeline, 0, oldest, true, block, err);
    if (timeline->decoder->sync_format)
        timeline->decoder->doubtful_syncs = 0;
    hpu_free(block);
    hpu_spool_fini(&timeline->held);
    timeline->state = HPU_TIMELINE_SENDING;
    return result;
}

static bool must_hold(const struct hpu_timeline *timeline)
{
    const struct hpu_input *input = timeline->input;

    if (input->feed->seam.mode != HPU_SEAM_AUTO)
        return input->feed->seam.mode == HPU_SEAM_AT && input->feed->seam.record > 0;
    return input->source->origin->seekable && !timeline->simulated && !timeline->exceeds_ring &&
           (!timeline->last.kind || timeline->count == 0 ||
            hpu_seam_join(&timeline->last, timeline->events, timeline->count) != HPU_JOIN_NONE);
}

/* Moves `count` events to the spool, or else gives up holding. */
static int hold(struct hpu_timeline *timeline, size_t count, struct hpu_error *err)
{
    bool automatic = timeline->input->feed->seam.mode == HPU_SEAM_AUTO;

    if (automatic && (held_count(timeline) + count > HPU_RING_RECORDS ||
                      timeline->held_losses.size > HELD_LOSSES_BYTES))
        return release(timeline, 0, err);
    if (hpu_spool_append(&timeline->held, timeline->events, count * sizeof *timeline->events,
                         err) == 0)
        return 0;
    if (!automatic)
        return -1;
    hpu_input_note(timeline->input, "seam-unchecked", 1, HPU_NONE,
                   "read in file order, with no search for a seam: %s", err->message);
    return release(timeline, 0, err);
}

/* Passes on all but the last `kept` events. */
static int drain(struct hpu_timeline *timeline, size_t kept, struct hpu_error *err)
{
    size_t count = timeline->count - kept;
    int result = 0;

    if (timeline->state == HPU_TIMELINE_NEW) {
        if (!timeline->input->begun &&
            hpu_input_begin(timeline->input, (struct hpu_target){.type = HPU_RECORD_EVENT}, err) <
                0)
            return -1;
        timeline->state = must_hold(timeline) ? HPU_TIMELINE_HOLDING : HPU_TIMELINE_SENDING;
    }
    if (timeline->state == HPU_TIMELINE_HOLDING)
        result = hold(timeline, count, err);
    if (timeline->state == HPU_TIMELINE_SENDING && result == 0)
        result = send_block(timeline, timeline->events, count, timeline->count, err);
    memmove(timeline->events, timeline->events + count, kept * sizeof *timeline->events);
    timeline->count = kept;
    return result;
}

/* Marks the pending loss before the last `count` events. */
static int mark_loss(struct hpu_timeline *timeline, size_t count, struct hpu_error *err)
{
    struct loss loss = {timeline->total - count, timeline->pending_loss};

    timeline->pending_loss = 0;
    if (drain(timeline, count, err) < 0)
        return -1;
    if (timeline->state == HPU_TIMELINE_SENDING)
        return send_loss(timeline, loss.count, err);
    hpu_buf_append(&timeline->held_losses, &loss, sizeof loss);
    return 0;
}

int hpu_timeline_commit(struct hpu_timeline *timeline, size_t count, struct hpu_error *err)
{
    timeline->count += count;
    timeline->total += count;
    if (HPU_UNLIKELY(timeline->pending_loss) && count > 0 && mark_loss(timeline, count, err) < 0)
        return -1;
    return timeline->count == HPU_TIMELINE_EVENTS ? drain(timeline, HPU_SEAM_WINDOW, err) : 0;
}

/* A live pipe's events and warnings should not wait for a block to fill. */
static int on_pause(void *context, struct hpu_error *err)
{
    struct hpu_timeline *timeline = context;

    if (timeline->count > 0 && drain(timeline, 0, err) < 0)
        return -1;
    return hpu_input_send_notes(timeline->input, err);
}

struct hpu_timeline *hpu_timeline_new(struct hpu_input *input, struct hpu_decoder *decoder)
{
    struct hpu_timeline *timeline = hpu_alloc(1, sizeof *timeline);

    timeline->input = input;
    timeline->decoder = decoder;
    input->source->origin->on_pause = (struct hpu_hook){on_pause, timeline};
    return timeline;
}

static int find_oldest(struct hpu_timeline *timeline, uint64_t *oldest, struct hpu_error *err)
{
    struct hpu_event *block = timeline->events, last;
    uint64_t total = held_count(timeline);
    struct hpu_seam_search search = {0};

    if (total < 2)
        return 0;
    if (read_held(timeline, total - 1, &last, 1, err) < 0 ||
        read_held(timeline, 0, block, HPU_MIN(total, HPU_SEAM_WINDOW), err) < 0)
        return -1;

    enum hpu_join join = hpu_seam_join(&last, block, total);
    for (uint64_t from = 0; join != HPU_JOIN_NONE && from + 1 < total; from += BLOCK - 1) {
        size_t available = HPU_MIN(total - from, HPU_TIMELINE_EVENTS);

        if (read_held(timeline, from, block, available, err) < 0)
            return -1;
        hpu_seam_consider(&search, block, HPU_MIN(available, BLOCK), available, from + 1);
    }
    if ((*oldest = hpu_seam_choose(&search, join)) > 0)
        hpu_input_note(timeline->input, "rotated", 1, HPU_NONE,
                       "the ring had wrapped, so earlier events are gone; read from event %" PRIu64
                       ", %s (--seam overrides)",
                       *oldest, search.junction ? "the oldest" : "after the longest silence");
    return 0;
}

static int send_rest(struct hpu_timeline *timeline, bool whole, struct hpu_error *err)
{
    struct hpu_seam_choice seam = timeline->input->feed->seam;
    uint64_t oldest = 0;

    if (drain(timeline, 0, err) < 0)
        return -1;
    if (timeline->state == HPU_TIMELINE_SENDING)
        return 0;
    if (seam.mode == HPU_SEAM_AT && seam.record < timeline->total)
        oldest = seam.record;
    else if (seam.mode == HPU_SEAM_AT && whole)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "--seam %" PRIu64 ": there are only %" PRIu64 " events", seam.record,
                           timeline->total);
    else if (whole && find_oldest(timeline, &oldest, err) < 0)
        return -1;
    return release(timeline, oldest, err);
}

int hpu_timeline_finish(struct hpu_timeline *timeline, int result, struct hpu_error *err)
{
    struct hpu_error later;

    timeline->input->source->origin->on_pause = (struct hpu_hook){0};
    if (result == 0)
        result = send_rest(timeline, true, err);
    else if (timeline->total > 0)
        send_rest(timeline, false, &later);
    if (timeline->decoder->doubtful_syncs > 0)
        hpu_input_note(
            timeline->input, "sync-format", timeline->decoder->doubtful_syncs, HPU_NONE,
            "SYNC words fit both formats, and were read as tfhe-rs 1.7 has them; if IOps "
            "are joined or split, give --sync-format");
    hpu_spool_fini(&timeline->held);
    hpu_buf_fini(&timeline->held_losses);
    hpu_free(timeline);
    return result;
}
