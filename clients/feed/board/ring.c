/* The board shows no write pointer and clears nothing, so we keep a shadow of its ring: a slot that
 * differs from the shadow is new.
 *
 * Searching. At first the head, where the next record will go, is unknown. Each poll compares one
 * run of the ring. When something differs, a survey reads all of it, and the head is where the
 * latest run of new slots starts.
 *
 * Following. Each poll reads on from the head until a slot has not changed. Two more slots tell
 * what else happened:
 *   - The anchor, just behind the head, is read after the records. The board reaches it before it
 *     overwrites them, so while it is intact they are good. Otherwise a survey follows: if every
 *     slot is new the board lapped us, and if only some are it was reset and passed us.
 *   - Slot 0 is read before the records. If it is new and they do not lead there, the board was
 *     reset.
 * After a survey or a reset, records that seem to continue the new run may be unread ones of the
 * old. So the first time that nothing is new, the search starts again, until the board shows where
 * it is.
 *
 * Torn records. A read can tear only a record that is written while it runs, and so one of the
 * newest. Those are delivered once two polls agree on them. The very last also waits while it looks
 * half written.
 *
 * Salvage. After a lap, and for a backlog, the whole ring is worth delivering. The shadow takes a
 * copy, and the next survey tells where its oldest record is: where the board went on writing or,
 * if it did not, wherever the host finds the seam. */
#include "clients/feed/board/ring.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "clients/feed/board/ring_diff.h"

/* In slots. */
#define UNSETTLED 256 /* The newest, which a read may have torn. */
#define SHORTEST_READ 128
#define LONGEST_READ 4096
#define SEARCH_SLOTS 16384
#define SMALLEST_BOARD_RING 65536

#define MOST_READINGS 4 /* In one survey. */

#define SHORTEST_PAUSE_NS HPU_MS
#define USUAL_PAUSE_NS (25 * HPU_MS)
#define IDLE_PAUSE_NS (125 * HPU_MS) /* Any longer, and a first IOp could be dated 100 ms out. */
#define IDLE_AFTER_NS HPU_SECOND

typedef struct hpu_ring_record record;

enum state { UNREAD, SEARCHING, FOLLOWING };

struct hpu_ring {
    struct hpu_ring_host *host;
    size_t slots, most_slots;
    record *shadow;
    enum state state;

    size_t head;     /* While searching, only where we expect it. */
    bool expected;   /* Records were delivered up to `head`, so any other is a break. */
    bool salvage;    /* The shadow holds records that are still to be delivered, */
    bool lapped;     /* and some before them were lost. */
    size_t searched; /* Where the search goes on. */
    size_t seam;     /* Where the first copy's content put the head. */
    bool doubtful; /* The run that led to the head may be several, of which the first is the latest.
                    */
    bool blocked;  /* The last poll saw new records ahead of an unchanged head. */

    record unsettled[UNSETTLED]; /* From `head` on, as the last poll saw them. */
    size_t unsettled_count;
    record window[UNSETTLED + LONGEST_READ];
    bool reads_beyond; /* The slot after the ring can be read. The shadow has it too. */

    uint64_t now_ns, active_ns, quiet_ns;
    size_t delivered;        /* By this poll, */
    size_t delivered_before; /* and by the last. */
    uint64_t stirred_ns;     /* When a poll last saw anything happen. */
    uint64_t swept_ns;       /* When the latest poll began that saw all there was. */
    uint64_t pause_ns;
};

/* For a position less than two laps from slot 0. */
static size_t wrap(const struct hpu_ring *ring, size_t position)
{
    return position < ring->slots ? position : position - ring->slots;
}

static size_t anchor(const struct hpu_ring *ring)
{
    return wrap(ring, ring->head + ring->slots - 1);
}

static bool is_new(const struct hpu_ring *ring, size_t slot, const record *r)
{
    return hpu_ring_is_new(r, &ring->shadow[slot]);
}

static int read_slots(struct hpu_ring *ring, size_t first, size_t count, record *out)
{
    for (size_t done = 0, size = count * sizeof *out; done < size;) {
        long got = ring->host->read(ring->host, (char *)out + done,
                                    HPU_MIN(size - done, LONGEST_READ * sizeof *out),
                                    first * sizeof *out + done);
        if (got <= 0)
            return -1;
        done += (size_t)got;
    }
    return 0;
}

static void tell(struct hpu_ring *ring, enum hpu_ring_news news, uint64_t count)
{
    if (count == 0)
        return;
    ring->host->noticed_ns = 0;
    ring->host->news(ring->host, news, count);
}

static void notice(struct hpu_ring *ring)
{
    if (ring->host->noticed_ns == 0 && !ring->salvage)
        ring->host->noticed_ns = ring->host->read_ns;
}

static void deliver(struct hpu_ring *ring, const record *records, size_t count)
{
    if (count == 0)
        return;
    ring->host->records(ring->host, records, count, ring->quiet_ns);
    ring->delivered += count;
    ring->quiet_ns = ring->host->noticed_ns = 0;
    ring->active_ns = ring->now_ns;
}

/* Takes `records` as the content of the slots from the head on, and moves the head past them. */
static void advance(struct hpu_ring *ring, const record *records, size_t count)
{
    size_t to_end = HPU_MIN(count, ring->slots - ring->head);

    memcpy(ring->shadow + ring->head, records, to_end * sizeof *records);
    memcpy(ring->shadow, records + to_end, (count - to_end) * sizeof *records);
    ring->head = wrap(ring, ring->head + count);
}

static void note_silence(struct hpu_ring *ring)
{
    ring->quiet_ns = ring->now_ns - ring->active_ns;
}

static void drop_unsettled(struct hpu_ring *ring)
{
    tell(ring, HPU_RING_SKIPPED, ring->unsettled_count);
    advance(ring, ring->unsettled, ring->unsettled_count);
    ring->unsettled_count = 0;
}

/* Bitstreams differ in where they wrap, and none says. A board that goes back to slot 0 from a
 * large power of two has wrapped, not been reset. If that proves wrong, check_beyond undoes it. */
static bool learn_size(struct hpu_ring *ring, size_t end)
{
    if (end < SMALLEST_BOARD_RING || end >= ring->slots || (end & (end - 1)) != 0)
        return false;
    ring->slots = end;
    ring->head %= end;
    ring->searched = 0;
    tell(ring, HPU_RING_RESIZED, end);
    return true;
}

/* How far from either end of the run the board may have been at work during a read. */
static size_t margin(const struct hpu_ring *ring, struct hpu_ring_run run)
{
    return run.length > 0 ? HPU_MIN(UNSETTLED, ring->slots / 4) : 0;
}

/* Returns whether the host has taken what it lacks of a backlog. */
static bool offer_backlog(struct hpu_ring *ring, size_t oldest, bool at_work)
{
    struct hpu_ring_view view = {
        .records = ring->shadow, .slots = ring->slots, .head = oldest, .certain = at_work};

    if (ring->lapped || !ring->host->catch_up)
        return false;

    const enum hpu_ring_backlog choice = ring->host->catch_up(ring->host, &view);
    ring->head = view.head;
    ring->lapped = choice == HPU_BACKLOG_LAPPED;
    ring->active_ns = ring->now_ns;
    return choice == HPU_BACKLOG_TAKEN;
}

/* Delivers the shadow, oldest first, but for the slots that the board may have been overwriting.
 * A run from slot 0 may be a reset, so it does not show where the oldest is. */
static void salvage(struct hpu_ring *ring, struct hpu_ring_run run)
{
    size_t oldest =
        run.start > 0 ? run.start : ring->host->find_head(ring->host, ring->shadow, ring->slots);

    ring->expected = true;
    ring->salvage = false;
    if (offer_backlog(ring, oldest, run.start > 0))
        return;

    size_t doubtful = HPU_MAX(margin(ring, run), ring->lapped);
    size_t first = wrap(ring, oldest + doubtful), count = ring->slots - doubtful;
    size_t to_end = HPU_MIN(count, ring->slots - first);

    if (ring->lapped)
        tell(ring, HPU_RING_LAPPED, wrap(ring, oldest + ring->slots - ring->head) + doubtful);
    deliver(ring, ring->shadow + first, to_end);
    deliver(ring, ring->shadow, count - to_end);
    ring->head = oldest;
    ring->lapped = false;
}

/* Updates the shadow outside `run`, so that nothing there passes for new later, and returns how
 * many records that gives up. Those just behind the run were torn or missed in a first copy.
 * Another run that starts at slot 0 came after a reset, so it stays new until this one is read. */
static size_t absorb_outside(struct hpu_ring *ring, const record *image, struct hpu_ring_run run)
{
    size_t given_up = 0, since_reset = 0;

    if (ring->expected && !ring->salvage && !is_new(ring, ring->slots - 1, &image[ring->slots - 1]))
        while (since_reset < run.start && is_new(ring, since_reset, &image[since_reset]))
            since_reset++;
    for (size_t i = run.length; i < ring->slots; i++) {
        size_t slot = wrap(ring, run.start + i);
        bool fresh = is_new(ring, slot, &image[slot]);

        if (slot < since_reset || (fresh && i < run.length + margin(ring, run)))
            continue;
        given_up += fresh && i < ring->slots - margin(ring, run);
        ring->shadow[slot] = image[slot];
    }
    return given_up;
}

static void note_lap(struct hpu_ring *ring, const record *image, struct hpu_ring_run run)
{
    if (ring->lapped && run.length == ring->slots) /* Again, with the last copy undelivered. */
        tell(ring, HPU_RING_LAPPED, ring->slots);
    memcpy(ring->shadow, image, ring->slots * sizeof *image);
    ring->state = SEARCHING;
    ring->salvage = ring->lapped = true;
    ring->unsettled_count = 0;
}

/* Salvage cannot tell the run's two margins apart once they meet. */
static bool is_whole_lap(const struct hpu_ring *ring, struct hpu_ring_run run)
{
    return run.length + (ring->salvage ? 2 * margin(ring, run) : 0) >= ring->slots;
}

static void take_bearings(struct hpu_ring *ring, const record *image, struct hpu_ring_run run)
{
    if (is_whole_lap(ring, run) || (run.start == 0 && learn_size(ring, run.length))) {
        note_lap(ring, image, run);
        return;
    }

    /* Salvage delivers what fills a hole in its copy. But a new slot 0 may be a reset. */
    const bool only_holes = ring->salvage && (ring->host->catch_up || !is_new(ring, 0, &image[0]));
    const size_t given_up = absorb_outside(ring, image, run);

    if (ring->salvage)
        salvage(ring, run);
    tell(ring, HPU_RING_SKIPPED, HPU_MAX(only_holes ? 0 : given_up, ring->unsettled_count));
    ring->unsettled_count = 0;

    ring->state = run.length > 0 ? FOLLOWING : SEARCHING;
    ring->doubtful = ring->expected;
    if (run.length > 0 && run.start != ring->head) {
        if (ring->expected)
            tell(ring, HPU_RING_RESET, 1);
        ring->head = run.start;
    }
}

/* A board that overtakes a read leaves a hole in it. One in this image is gone at the next reading.
 * One in the shadow stays, and the board is then in the latest run. With no clear answer, the next
 * poll tries again. */
static int survey(struct hpu_ring *ring)
{
    record *image = hpu_alloc(ring->slots, sizeof *image);
    struct hpu_ring_run run = {.start = SIZE_MAX};
    int status = 0;

    for (unsigned readings = 0; readings < MOST_READINGS; readings++) {
        size_t earlier_start = run.start;

        if ((status = read_slots(ring, 0, ring->slots, image)) < 0)
            break;

        const size_t runs = hpu_ring_diff(image, ring->shadow, ring->slots, &run);
        /* A host that catches up can compare this copy as well as the first. */
        if (ring->host->catch_up && (runs > 1 || is_whole_lap(ring, run))) {
            memcpy(ring->shadow, image, ring->slots * sizeof *image);
            break;
        }
        if (runs <= 1 || run.start == earlier_start) {
            take_bearings(ring, image, run);
            break;
        }
    }
    hpu_free(image);
    return status;
}

/* Returns 1 if any of these slots, up to the ring's end, differs from the shadow. */
static int differs(struct hpu_ring *ring, size_t first, size_t count)
{
    for (size_t end = HPU_MIN(first + count, ring->slots); first < end; first += count) {
        count = HPU_MIN(end - first, LONGEST_READ);
        if (read_slots(ring, first, count, ring->window) < 0)
            return -1;
        if (memcmp(ring->window, ring->shadow + first, count * sizeof(record)) != 0)
            return 1;
    }
    return 0;
}

/* Slot 0, the expected head and the seam are the likeliest places, so every poll tries them. */
static int search(struct hpu_ring *ring, size_t searched_slots)
{
    int found = ring->expected && !ring->salvage ? differs(ring, ring->head, 1) : 0;

    /* Following tells better than a survey what happened if it went on and was then reset. */
    if (found > 0) {
        notice(ring);
        ring->state = FOLLOWING;
        ring->doubtful = false;
        return 0;
    }
    if (found == 0)
        found = ring->salvage ? 1 : differs(ring, 0, 1);
    if (found == 0 && !ring->expected)
        found = differs(ring, ring->seam, 1);
    if (found == 0 && (found = differs(ring, ring->searched, searched_slots)) > 0) {
        /* The board may have been at work there since the search last came by. */
        const uint64_t round_ns = (ring->slots - 1) / HPU_MAX(searched_slots, 1) * IDLE_PAUSE_NS;

        ring->host->since_ns -= HPU_MIN(ring->host->since_ns, round_ns);
    }
    if (found > 0)
        notice(ring);
    if (found != 0)
        return found < 0 ? -1 : survey(ring);
    ring->host->noticed_ns = 0;
    ring->searched =
        ring->searched + searched_slots < ring->slots ? ring->searched + searched_slots : 0;
    ring->host->since_ns = ring->swept_ns = ring->now_ns;
    note_silence(ring);
    return 0;
}

/* The timestamp fills the last beat and, in some layouts, part of the one before. A last beat that
 * has not changed is suspect, unless the predecessor shares it and the third beat has changed. */
static bool looks_half_written(const record *last, const record *predecessor, const record *old)
{
    return last->beats[3] == old->beats[3] &&
           (last->beats[3] != predecessor->beats[3] || last->beats[2] == old->beats[2]);
}

/* How many of the window's `count` new records, which end the run, are certainly whole. */
static size_t count_settled(const struct hpu_ring *ring, size_t count)
{
    const record *window = ring->window;
    size_t settled = 0;

    while (settled < HPU_MIN(count, ring->unsettled_count) &&
           hpu_ring_same(&window[settled], &ring->unsettled[settled]))
        settled++;
    if (settled == count && count > 0 &&
        looks_half_written(&window[count - 1],
                           count > 1 ? &window[count - 2] : &ring->shadow[anchor(ring)],
                           &ring->shadow[wrap(ring, ring->head + count - 1)]))
        settled--;
    return settled;
}

/* Delivers the first `count` of the window's `held` records, and returns how many remain. */
static size_t commit(struct hpu_ring *ring, size_t count, size_t held)
{
    size_t confirmed = HPU_MIN(count, ring->unsettled_count);

    deliver(ring, ring->window, count);
    advance(ring, ring->window, count);
    ring->unsettled_count -= confirmed;
    memmove(ring->unsettled, ring->unsettled + confirmed, ring->unsettled_count * sizeof(record));
    memmove(ring->window, ring->window + count, (held - count) * sizeof(record));
    return held - count;
}

/* A record that equals the one it replaced would stop us for a whole lap. The window holds `count`
 * slots from the head on, and the first is not new. Returns whether to look again next time. */
static bool pass_obstacle(struct hpu_ring *ring, size_t count)
{
    size_t gap = 1;

    while (gap < count && !is_new(ring, ring->head + gap, &ring->window[gap]))
        gap++;
    if (gap < count && ring->blocked) {
        tell(ring, HPU_RING_SKIPPED, gap);
        advance(ring, ring->window, gap);
    }
    return gap < count && !ring->blocked;
}

/* Long while as much as last time may be to come, and then short, so that little is read in vain.
 */
static size_t read_length(const struct hpu_ring *ring, size_t held)
{
    const size_t seen = ring->delivered + held;
    const size_t expected = ring->delivered_before - HPU_MIN(ring->delivered_before, seen);

    return HPU_MIN(HPU_MAX(HPU_MAX(expected, seen / 8), SHORTEST_READ), LONGEST_READ);
}

/* Delivers the run of new records at the head. Returns 1, or 0 if the anchor has changed. A board
 * that keeps ahead of us for a whole lap does not keep the poll from ending. */
static int read_run(struct hpu_ring *ring)
{
    size_t held = 0, count, fresh;

    do {
        size_t first = wrap(ring, ring->head + held);
        size_t room = HPU_MIN(ring->slots - first, ring->slots - 1 - held);
        record *next = ring->window + held, behind;

        count = HPU_MIN(read_length(ring, held), room);
        if (read_slots(ring, first, count, next) < 0 ||
            read_slots(ring, anchor(ring), 1, &behind) < 0)
            return -1;
        if (!hpu_ring_same(&behind, &ring->shadow[anchor(ring)]))
            return 0;
        fresh = 0;
        for (const record *old = ring->shadow + first;
             fresh < count && hpu_ring_is_new(&next[fresh], &old[fresh]);)
            fresh++;
        held += fresh;
        if (held > 0)
            notice(ring);
        if (held > UNSETTLED)
            held = commit(ring, held - UNSETTLED, held);
    } while (count > 0 && fresh == count && ring->delivered < ring->slots);

    if (held == 0)
        note_silence(ring);
    ring->blocked = held == 0 && pass_obstacle(ring, count);
    ring->unsettled_count = commit(ring, count_settled(ring, held), held);
    memcpy(ring->unsettled, ring->window, ring->unsettled_count * sizeof(record));
    return 1;
}

/* Nothing more will follow the run, so one more reading settles it. */
static int restart_at_slot_0(struct hpu_ring *ring)
{
    int status = read_run(ring);

    if (status <= 0)
        return status;
    drop_unsettled(ring);
    if (!learn_size(ring, ring->head))
        tell(ring, HPU_RING_RESET, 1);
    ring->head = 0;
    ring->doubtful = true;
    return read_run(ring);
}

/* We wait at slot 0, but the board may have gone straight on. */
static void check_beyond(struct hpu_ring *ring)
{
    bool may_grow = ring->slots < ring->most_slots;
    record beyond;

    if (!(may_grow || ring->reads_beyond) || read_slots(ring, ring->slots, 1, &beyond) < 0 ||
        !is_new(ring, ring->slots, &beyond))
        return;
    if (may_grow) {
        ring->head = ring->slots;
        ring->slots = ring->most_slots;
    } else {
        ring->shadow[ring->slots] = beyond;
    }
    tell(ring, may_grow ? HPU_RING_RESIZED : HPU_RING_LARGER, ring->slots);
}

static int follow(struct hpu_ring *ring)
{
    record first, known = ring->shadow[0];

    if (read_slots(ring, 0, 1, &first) < 0)
        return -1;

    int status = read_run(ring);
    bool led_there = ring->head == 0 || ring->head + ring->unsettled_count >= ring->slots ||
                     !hpu_ring_same(&known, &ring->shadow[0]);

    ring->expected = true;
    if (status > 0 && !led_there && is_new(ring, 0, &first) && ring->delivered < ring->slots)
        status = restart_at_slot_0(ring);
    if (status > 0 && ring->head == 0 && ring->unsettled_count == 0)
        check_beyond(ring);
    if (status > 0 && ring->doubtful && ring->delivered + ring->unsettled_count == 0 &&
        !ring->blocked)
        ring->state = SEARCHING;
    return status == 0 ? survey(ring) : HPU_MIN(status, 0);
}

/* From the end backwards, so that a board at work cannot overtake it between two reads. */
static int take_first_copy(struct hpu_ring *ring)
{
    for (size_t end = ring->slots, first; end > 0; end = first) {
        first = (end - 1) / LONGEST_READ * LONGEST_READ;
        if (read_slots(ring, first, end - first, ring->shadow + first) < 0)
            return -1;
    }
    ring->reads_beyond = read_slots(ring, ring->slots, 1, &ring->shadow[ring->slots]) == 0;
    ring->state = SEARCHING;
    ring->active_ns = ring->now_ns;
    ring->swept_ns = ring->host->since_ns;
    if (!ring->salvage)
        hpu_ring_skip_backlog(ring);
    return 0;
}

void hpu_ring_skip_backlog(struct hpu_ring *ring)
{
    ring->salvage = false;
    ring->seam = ring->host->find_head(ring->host, ring->shadow, ring->slots);
    ring->swept_ns = ring->host->since_ns = ring->now_ns;
}

void hpu_ring_expect(struct hpu_ring *ring, size_t slots, uint64_t since_ns)
{
    learn_size(ring, slots);
    ring->swept_ns = ring->host->since_ns = since_ns;
}

struct hpu_ring_view hpu_ring_view(const struct hpu_ring *ring)
{
    const bool certain = ring->state == FOLLOWING || ring->expected;

    return (struct hpu_ring_view){.records = ring->shadow,
                                  .slots = ring->salvage || ring->state == UNREAD ? 0 : ring->slots,
                                  .head = certain ? ring->head : ring->seam,
                                  .certain = certain};
}

/* After a poll that began with `waiting` unsettled records. */
static void note_progress(struct hpu_ring *ring, size_t waiting)
{
    if (ring->state != FOLLOWING || ring->blocked || ring->delivered >= ring->slots)
        return;
    if (ring->delivered >= waiting)
        ring->host->since_ns = ring->unsettled_count > 0 ? ring->swept_ns : ring->now_ns;
    ring->swept_ns = ring->now_ns;
}

static long poll_ring(struct hpu_ring *ring, uint64_t now_ns, size_t searched_slots)
{
    const size_t waiting = ring->unsettled_count;

    ring->now_ns = now_ns;
    ring->delivered_before = ring->delivered;
    ring->delivered = 0;
    if (ring->state == UNREAD)
        return take_first_copy(ring);
    if (ring->state == SEARCHING && search(ring, searched_slots) < 0)
        return -1;
    if (ring->state == FOLLOWING && follow(ring) < 0)
        return -1;
    note_progress(ring, waiting);
    if (ring->host->polled)
        ring->host->polled(ring->host);
    return (long)ring->delivered;
}

/* Aims to find at most a quarter of the ring new, and slows down again by degrees. An idle board
 * that wakes at a record a microsecond must not fill more than half the ring. */
static uint64_t next_pause_ns(const struct hpu_ring *ring)
{
    uint64_t longest_ns = USUAL_PAUSE_NS;

    if (ring->delivered > ring->slots / 4)
        return HPU_MAX(HPU_MIN(ring->pause_ns, longest_ns) / 4, SHORTEST_PAUSE_NS);
    if (ring->now_ns - ring->stirred_ns >= IDLE_AFTER_NS)
        longest_ns = HPU_MAX(longest_ns, HPU_MIN(ring->slots / 2 * HPU_US, IDLE_PAUSE_NS));
    return HPU_MIN(ring->pause_ns * 5 / 4, longest_ns);
}

long hpu_ring_poll(struct hpu_ring *ring, uint64_t now_ns)
{
    const enum state state = ring->state;
    const size_t unsettled = ring->unsettled_count;
    const long delivered = poll_ring(ring, now_ns, SEARCH_SLOTS);

    if (delivered > 0 || ring->state != state || ring->unsettled_count != unsettled ||
        ring->blocked)
        ring->stirred_ns = now_ns;
    ring->pause_ns = next_pause_ns(ring);
    return delivered;
}

uint64_t hpu_ring_pause_ns(const struct hpu_ring *ring)
{
    return ring->pause_ns;
}

/* Enough polls to notice a lap, salvage the ring, pass an obstacle and settle what follows. */
void hpu_ring_finish(struct hpu_ring *ring, uint64_t now_ns)
{
    for (unsigned polls = 0; polls < 8; polls++) {
        ring->searched = 0;
        poll_ring(ring, now_ns, ring->slots);
    }
    if (ring->lapped)
        tell(ring, HPU_RING_LAPPED, ring->slots);
    ring->salvage = ring->lapped = false;
    drop_unsettled(ring);
}

struct hpu_ring *hpu_ring_new(struct hpu_ring_host *host, size_t slots, bool backlog)
{
    struct hpu_ring *ring = hpu_alloc(1, sizeof *ring);

    ring->host = host;
    ring->slots = ring->most_slots = slots;
    ring->shadow = hpu_alloc(slots + 1, sizeof *ring->shadow);
    ring->salvage = backlog;
    ring->pause_ns = USUAL_PAUSE_NS;
    return ring;
}

void hpu_ring_free(struct hpu_ring *ring)
{
    if (ring)
        hpu_free(ring->shadow);
    hpu_free(ring);
}
