#include "clients/feed/board/board.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "clients/feed/events/seam.h"
#include "hpu/program/insn.h"

#define RECORD_SIZE sizeof(struct hpu_ring_record)
#define ENOUGH_RECORDS 8 /* To tell their layout. */
#define COUNTER_PERIOD 0x1p32
#define LAG_NS (300 * HPU_MS) /* From an event to the poll that sends it, at most. */
#define MOST_HELD_BYTES (2 * HPU_RING_RECORDS * RECORD_SIZE)

static struct hpu_board *board_of(struct hpu_ring_host *host)
{
    return HPU_OWNER(host, struct hpu_board, host);
}

static void send_mark(struct hpu_board *board, struct hpu_mark mark)
{
    if (mark.kind == HPU_MARK_BREAK || mark.kind == HPU_MARK_LOSS) {
        board->previous.kind = 0;
        board->map_is_stale = true;
        board->estimator = (struct hpu_tie_estimator){.hz = board->estimator.hz};
    }
    board->failed = board->failed || board->sink->mark(board->sink, &mark, &board->error) < 0;
}

HPU_PRINTF(4, 5)
static void send_note(struct hpu_board *board, const char *code, uint64_t count, const char *format,
                      ...)
{
    char text[HPU_NOTE_TEXT_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    send_mark(board, (struct hpu_mark){.kind = HPU_MARK_NOTE,
                                       .text = hpu_text_of(text),
                                       .code = hpu_text_of(code),
                                       .count = count});
}

static void send_run(struct hpu_board *board, const struct hpu_event *events, size_t count)
{
    if (count == 0)
        return;
    if (board->read_clocks) {
        struct hpu_sighting sighting = {.first = events[0].time,
                                        .last = events[count - 1].time,
                                        .since_ns = board->since_ns,
                                        .noticed_ns = board->noticed_ns};

        board->noticed_ns = 0;
        board->read_clocks(&sighting);
        if (hpu_tie_estimator_see(&board->estimator, &sighting))
            send_mark(board,
                      (struct hpu_mark){.kind = HPU_MARK_CLOCK, .tie = board->estimator.sent});
        board->previous_ns =
            board->estimator.latest_ns ? board->estimator.latest_ns : (double)sighting.now_ns;
    }
    board->failed =
        board->failed || board->sink->records(board->sink, events, count, &board->error) < 0;
    board->sent += count;
}

static bool ends_iop(const struct hpu_event *event)
{
    return hpu_insn_unit(event->word) == HPU_UNIT_SYNC && event->kind == HPU_ISSUE &&
           !(event->flags & HPU_EVENT_INNER);
}

/* A backlog may hold the remains of several runs, and the board's FIFO drops events unannounced. */
static void send_events(struct hpu_board *board, const struct hpu_event *events, size_t count)
{
    size_t done = 0;

    for (size_t i = 0; i < count; i++) {
        const struct hpu_event *before = i > 0 ? &events[i - 1] : &board->previous;

        if (!before->kind || events[i].time - before->time < HPU_LONG_SILENCE)
            continue;

        const bool broken =
            hpu_junction_judge(before, &events[i], count - i) == HPU_JUNCTION_BROKEN;
        /* A break says that the length of the pause between two IOps is not known. */
        if (!broken && !(board->unsure && ends_iop(before)))
            continue;
        send_run(board, events + done, i - done);
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_BREAK});
        if (broken)
            send_note(board, "discontinuous", 1, "events in the ring do not continue one another");
        done = i;
    }
    send_run(board, events + done, count - done);
    board->previous = events[count - 1];
}

/* The counter gives a silence modulo its period, and the host's clock gives it roughly. */
static void add_hidden_wraps(struct hpu_board *board, uint64_t previous_time, size_t count)
{
    double counted = (double)(board->events[0].time - previous_time);
    double clocked = (double)board->quiet_ns * board->settings.freq_mhz / 1e3;

    board->quiet_ns = 0;
    if (board->sent == 0 || clocked <= counted)
        return;

    uint64_t hidden = (uint64_t)((clocked - counted) / COUNTER_PERIOD + 0.5) << 32;
    for (size_t i = 0; i < count; i++)
        board->events[i].time += hidden;
    board->decoder.time += hidden;
}

/* Before the first event they are whatever the memory held at power-up, and no loss. */
static void drop_invalid(struct hpu_board *board, uint64_t count)
{
    if (count == 0)
        return;
    if (board->sent > 0)
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_LOSS, .count = count});
    send_note(board, "invalid-record", count,
              "the ring holds data that is no trace record; if no events arrive, check --offset");
}

static void decode(struct hpu_board *board, const uint8_t *bytes, size_t count)
{
    struct hpu_decoder *decoder = &board->decoder;
    uint64_t invalid = 0;

    for (size_t done = 0, decoded; done < count; done += HPU_MAX(decoded, 1)) {
        const uint8_t *next = bytes + done * RECORD_SIZE;
        uint64_t time = decoder->time;
        size_t most = HPU_MIN(count - done, HPU_COUNT(board->events));

        decoded =
            decoder->layout < HPU_LAYOUTS ? hpu_decode(decoder, next, most, board->events) : 0;
        if (decoded == 0) {
            invalid += !hpu_layout_is_unwritten(next, RECORD_SIZE);
            continue;
        }
        drop_invalid(board, invalid);
        invalid = 0;
        add_hidden_wraps(board, time, decoded);
        send_events(board, board->events, decoded);
    }
    drop_invalid(board, invalid);
    if (decoder->doubtful_syncs > 0)
        send_note(board, "sync-format", decoder->doubtful_syncs,
                  "SYNC words fit both formats, and were read as tfhe-rs 1.7 has them; if IOps are "
                  "joined or split, give --sync-format");
    decoder->doubtful_syncs = 0;
}

/* No board writes the wide layout. */
static enum hpu_layout layout_of(const struct hpu_board *board, const void *records, size_t count)
{
    enum hpu_layout layout = board->settings.layout;

    if (layout == HPU_LAYOUTS)
        layout = hpu_layout_detect(records, count * RECORD_SIZE);
    return hpu_layout_stride(layout) == RECORD_SIZE ? layout : HPU_LAYOUTS;
}

static struct hpu_sighting present(const struct hpu_board *board)
{
    struct hpu_sighting clocks = {0};

    board->read_clocks(&clocks);
    return clocks;
}

static double duration_ns(const struct hpu_board *board, double cycles)
{
    return cycles * 1e3 / board->settings.freq_mhz;
}

/* Whether the board has gone unread for so long that the counter may have wrapped unseen. */
static bool is_late(const struct hpu_board *board)
{
    return board->read_clocks && board->previous.kind &&
           (double)(present(board).now_ns - board->host.since_ns) >
               duration_ns(board, COUNTER_PERIOD / 4);
}

/* The held records ran between `since_ns` and now. If they fit there with more than one number of
 * wraps, nothing tells when they ran, and they stay undated. */
static void count_missed_wraps(struct hpu_board *board, size_t count)
{
    const struct hpu_ring_image held = {.records = (const struct hpu_ring_record *)board->held.data,
                                        .slots = count,
                                        .layout = board->decoder.layout};
    uint64_t first = HPU_NONE, last = board->previous.time;
    struct hpu_event event;

    for (size_t i = 0; i < count; i++) {
        if (!hpu_ring_event(&held, i, &event))
            continue;
        last = hpu_unwrap_time(last, (uint32_t)event.time);
        first = HPU_MIN(first, last);
    }
    if (first == HPU_NONE)
        return;

    const double period_ns = duration_ns(board, COUNTER_PERIOD);
    const double silence_ns = duration_ns(board, (double)(first - board->previous.time));
    const double first_ns = board->previous_ns + silence_ns;
    const double last_ns = first_ns + duration_ns(board, (double)(last - first));
    const double fewest = ceil(((double)board->since_ns - LAG_NS - first_ns) / period_ns);
    const double most = floor(((double)present(board).now_ns + LAG_NS - last_ns) / period_ns);
    const double wraps = fmax(fmin(fewest, most), 0);

    board->quiet_ns = (uint64_t)(silence_ns + wraps * period_ns);
    board->unsure = most > wraps;
    if (board->unsure) {
        board->since_ns = board->noticed_ns = 0;
        board->estimator.earliest_ns = board->estimator.latest_ns = 0;
    }
}

static void release_held(struct hpu_board *board)
{
    size_t count = board->held.size / RECORD_SIZE;

    if (count > 0 && board->decoder.layout == HPU_LAYOUTS)
        board->decoder.layout = layout_of(board, board->held.data, count);
    if (board->late)
        count_missed_wraps(board, count);
    if (count > 0)
        decode(board, board->held.data, count);
    board->late = board->unsure = false;
    hpu_buf_fini(&board->held);
}

static void take_records(struct hpu_ring_host *host, const struct hpu_ring_record *records,
                         size_t count, uint64_t quiet_ns)
{
    struct hpu_board *board = board_of(host);

    board->quiet_ns += quiet_ns;
    if (board->held.size == 0) {
        board->since_ns = host->since_ns;
        board->noticed_ns = host->noticed_ns;
        board->late = is_late(board);
    }
    if (board->decoder.layout < HPU_LAYOUTS && !board->late) {
        decode(board, (const uint8_t *)records, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (!hpu_layout_is_unwritten((const uint8_t *)&records[i], RECORD_SIZE))
            hpu_buf_append(&board->held, &records[i], RECORD_SIZE);
    if (board->held.size >= (board->late ? MOST_HELD_BYTES : ENOUGH_RECORDS * RECORD_SIZE))
        release_held(board);
}

static void end_poll(struct hpu_ring_host *host)
{
    struct hpu_board *board = board_of(host);

    if (board->late && !is_late(board))
        release_held(board);
}

/* Another bitstream may have been loaded meanwhile. */
static void start_afresh(struct hpu_board *board)
{
    board->decoder.layout = board->settings.layout;
    board->decoder.sync_format = board->settings.sync_format;
}

static void take_news(struct hpu_ring_host *host, enum hpu_ring_news news, uint64_t count)
{
    struct hpu_board *board = board_of(host);
    uint64_t kib = count * RECORD_SIZE / HPU_KIB;

    release_held(board);
    switch (news) {
    case HPU_RING_LAPPED:
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_LOSS, .count = count});
        send_note(board, "ring-lapped", 1,
                  "the board overwrote records before they were read; `lost` may be short by whole "
                  "laps of the ring");
        start_afresh(board);
        break;
    case HPU_RING_SKIPPED:
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_LOSS, .count = count});
        break;
    case HPU_RING_RESET:
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_BREAK});
        send_note(board, "board-reset", 1,
                  "the board went on at another place in its ring, as after a reset");
        start_afresh(board);
        break;
    case HPU_RING_LARGER:
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_LOSS, .count = 1});
        send_note(board, "ring-size", 1,
                  "the board writes beyond %" PRIu64 " KiB, and those records are lost; raise "
                  "--ring-size",
                  kib);
        break;
    case HPU_RING_RESIZED:
        break; /* Nothing was lost. */
    }
}

/* Decodes the ring up to the first run that the board has not written. An invalid record before
 * that repeats its neighbour, so that events and slots keep the same numbers. */
static size_t decode_written(enum hpu_layout layout, const struct hpu_ring_record *records,
                             size_t count, struct hpu_event *events)
{
    struct hpu_decoder decoder = {.layout = layout};
    size_t end = 0;

    for (size_t at = 0; at < count && at - end < ENOUGH_RECORDS;) {
        size_t decoded =
            hpu_decode(&decoder, (const uint8_t *)&records[at], count - at, events + at);

        if (decoded == 0 && at > 0)
            events[at] = events[at - 1];
        at += HPU_MAX(decoded, 1);
        end = decoded > 0 ? at : end;
    }
    return end;
}

static size_t find_head(struct hpu_ring_host *host, const struct hpu_ring_record *records,
                        size_t count)
{
    enum hpu_layout layout = layout_of(board_of(host), records, count);

    if (layout == HPU_LAYOUTS)
        return 0;

    struct hpu_event *events = hpu_alloc(count, sizeof *events);
    size_t head = decode_written(layout, records, count, events);
    if (head == count) {
        struct hpu_seam_search search = {0};

        hpu_seam_consider(&search, events, count, count, 1);
        head = hpu_seam_choose(&search, hpu_seam_join(&events[count - 1], events, count));
    }
    hpu_free(events);
    return head;
}

static struct hpu_ring_image image_of(const struct hpu_board *board, struct hpu_ring_view view)
{
    return (struct hpu_ring_image){.records = view.records,
                                   .slots = view.slots,
                                   .layout = layout_of(board, view.records, view.slots),
                                   .oldest = view.head,
                                   .at_work = view.certain};
}

/* A time of day on the monotonic clock, which may not reach back that far. */
static double monotonic_ns(const struct hpu_board *board, uint64_t wall_ns)
{
    const struct hpu_sighting now = present(board);

    return (double)now.now_ns - (double)(now.wall_ns - HPU_MIN(wall_ns, now.wall_ns));
}

/* Puts the board where the last feed was when it had sent the record before `head`. */
static void take_over(struct hpu_board *board, const struct hpu_stream_end *end,
                      const struct hpu_ring_image *image, size_t head)
{
    const size_t last = (head + image->slots - 1) % image->slots;
    const size_t known = HPU_MIN(last + 1, HPU_COUNT(board->events));
    const uint64_t wall_ns = hpu_tie_wall_ns(&end->tie, end->time);
    struct hpu_event event;

    if (!hpu_ring_event(image, last, &event) || event.time != (uint32_t)end->time) {
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_BREAK});
        return;
    }
    /* For the format of SYNC words, which those before may show. */
    board->decoder.layout = image->layout;
    if (hpu_decode(&board->decoder, (const uint8_t *)&image->records[last + 1 - known], known,
                   board->events) == known)
        event = board->events[known - 1];
    board->decoder.doubtful_syncs = 0;
    board->decoder.time = event.time = end->time;
    board->previous = event;
    board->previous_ns = monotonic_ns(board, wall_ns ? wall_ns : end->watched_ns);
    board->quiet_ns = (uint64_t)fmax((double)board->host.since_ns - board->previous_ns, 0);
    board->sent = 1;
    if (wall_ns == HPU_UNDATED)
        return;
    board->estimator.sent = end->tie;
    board->estimator.time = end->time;
    board->estimator.earliest_ns = board->previous_ns - (double)end->tie.error_ns;
    board->estimator.latest_ns = board->previous_ns + (double)end->tie.error_ns;
}

static void take_run(struct hpu_board *board, struct hpu_ring_view *view, struct hpu_ring_run run)
{
    const size_t to_end = HPU_MIN(run.length, view->slots - run.start);

    if (to_end > 0)
        take_records(&board->host, view->records + run.start, to_end, 0);
    if (run.length > to_end)
        take_records(&board->host, view->records, run.length - to_end, 0);
    view->head = (run.start + run.length) % view->slots;
}

static enum hpu_ring_backlog catch_up(struct hpu_ring_host *host, struct hpu_ring_view *view)
{
    struct hpu_board *board = board_of(host);
    const struct hpu_stream_end *end = board->end;
    const struct hpu_ring_image image = image_of(board, *view);
    const struct hpu_missing missing = hpu_find_missing(end, &image);

    host->catch_up = NULL;
    if (missing.lapped) {
        view->head = end->map.head;
        return HPU_BACKLOG_LAPPED;
    }
    if (missing.joins) {
        take_over(board, end, &image, missing.onward.start);
        take_run(board, view, missing.onward);
    }
    if (missing.reset) {
        if (missing.remains.length > 0) {
            release_held(board);
            send_mark(board, (struct hpu_mark){.kind = HPU_MARK_BREAK});
            take_run(board, view, missing.remains);
        }
        take_news(host, HPU_RING_RESET, 1);
        take_run(board, view, missing.latest);
    }
    if (missing.joins || missing.reset)
        return HPU_BACKLOG_TAKEN;
    send_mark(board, (struct hpu_mark){.kind = HPU_MARK_BREAK});
    return board->backlog ? HPU_BACKLOG_WANTED : HPU_BACKLOG_TAKEN;
}

void hpu_board_resume(struct hpu_board *board, struct hpu_ring *ring,
                      const struct hpu_stream_end *end, bool backlog)
{
    if (end->map.slots == 0 && end->time == 0) {
        send_mark(board, (struct hpu_mark){.kind = HPU_MARK_BREAK});
        if (!backlog)
            hpu_ring_skip_backlog(ring);
        return;
    }
    board->end = end;
    board->backlog = backlog;
    board->host.catch_up = catch_up;
    hpu_ring_expect(ring, end->map.slots,
                    (uint64_t)fmax(monotonic_ns(board, end->watched_ns) - LAG_NS, 0));
}

void hpu_board_send_map(struct hpu_board *board, const struct hpu_ring *ring, bool anyway)
{
    const struct hpu_ring_view view = hpu_ring_view(ring);
    struct hpu_ring_map *map = &board->map;

    if (view.slots == 0 || board->held.size > 0)
        return;
    board->host.catch_up = NULL; /* The ring's size was learnt first, which is taken for a lap. */
    if (!anyway && !board->map_is_stale && map->slots == view.slots &&
        map->adrift != view.certain &&
        (map->head + board->sent - board->sent_at_map) % view.slots == view.head)
        return;

    const struct hpu_ring_image image = image_of(board, view);
    hpu_map_ring(map, &image, view.head);
    map->adrift = !view.certain;
    board->map_is_stale = false;
    board->sent_at_map = board->sent;
    send_mark(board, hpu_ring_map_mark(map));
}

void hpu_board_init(struct hpu_board *board, struct hpu_sink *sink,
                    struct hpu_board_settings settings)
{
    *board = (struct hpu_board){.host = {.records = take_records,
                                         .news = take_news,
                                         .find_head = find_head,
                                         .polled = end_poll},
                                .sink = sink,
                                .settings = settings};
    board->estimator.hz = (uint64_t)(settings.freq_mhz * 1e6);
    start_afresh(board);
}

void hpu_board_fini(struct hpu_board *board)
{
    release_held(board);
}
