/* The ring follower against a board that the test plays. Record n carries n in every beat, so a
 * torn, repeated or misplaced one shows at once. */
#include "clients/feed/board/ring.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/random.h"
#include "tests/support/harness.h"

SUITE(ring);

#define SLOTS 2000
#define BEATS 4

struct board {
    struct hpu_ring_host host;
    struct hpu_ring *ring;
    struct hpu_ring_record *memory;
    size_t memory_slots, slots, head;
    uint32_t written; /* Whole records, numbered from 1. */
    unsigned beat;    /* How far the next has got. */

    uint64_t random;
    size_t longest_read;     /* In bytes. */
    unsigned beats_per_read; /* The most that the board writes between two reads. */
    unsigned reads_left;     /* Then the device is away. */
    unsigned reads_before_burst;
    size_t burst; /* Records that the board then writes at once. */
    uint64_t now_ns, bytes_read;

    uint32_t first, last, received, jumps;
    bool warned; /* Since the last record. */
    uint64_t quiet_ns, news[HPU_RING_LARGER + 1];
};

static void write_beats(struct board *board, size_t count)
{
    for (; count > 0; count--) {
        board->memory[board->head].beats[board->beat] = board->written + 1;
        if (++board->beat == BEATS) {
            board->beat = 0;
            board->written++;
            board->head = (board->head + 1) % board->slots;
        }
    }
}

static void write_records(struct board *board, size_t count)
{
    write_beats(board, BEATS * count);
}

static long read_memory(struct hpu_ring_host *host, void *out, size_t size, uint64_t offset)
{
    struct board *board = HPU_OWNER(host, struct board, host);

    if (board->reads_left == 0 || offset >= board->memory_slots * sizeof *board->memory)
        return -1;
    board->reads_left--;
    if (board->longest_read < size)
        size = 1 + hpu_random_below(&board->random, board->longest_read);
    memcpy(out, (char *)board->memory + offset, size);
    board->bytes_read += size;
    if (board->reads_before_burst > 0 && --board->reads_before_burst == 0)
        write_records(board, board->burst);
    if (board->beats_per_read)
        write_beats(board, hpu_random_below(&board->random, board->beats_per_read + 1));
    return (long)size;
}

static void take_records(struct hpu_ring_host *host, const struct hpu_ring_record *records,
                         size_t count, uint64_t quiet_ns)
{
    struct board *board = HPU_OWNER(host, struct board, host);

    board->quiet_ns = HPU_MAX(board->quiet_ns, quiet_ns);
    for (size_t i = 0; i < count; i++) {
        const uint32_t *beats = records[i].beats, number = beats[0];

        if ((beats[0] | beats[1] | beats[2] | beats[3]) == 0)
            continue;
        if (beats[1] != number || beats[2] != number || beats[3] != number)
            cr_assert_fail("record %u is torn", number);
        if (board->received > 0 && number != board->last + 1) {
            cr_assert(number > board->last && board->warned, "%u follows %u", number, board->last);
            board->jumps++;
        }
        if (board->received++ == 0)
            board->first = number;
        board->last = number;
        board->warned = false;
    }
}

static void take_news(struct hpu_ring_host *host, enum hpu_ring_news news, uint64_t count)
{
    struct board *board = HPU_OWNER(host, struct board, host);

    board->news[news] += count;
    board->warned |= news != HPU_RING_RESIZED && news != HPU_RING_RESET;
}

static size_t after_newest(struct hpu_ring_host *host, const struct hpu_ring_record *records,
                           size_t count)
{
    size_t newest = count - 1;

    (void)host;
    for (size_t i = 0; i < count; i++)
        newest = records[i].beats[3] > records[newest].beats[3] ? i : newest;
    return newest + 1 < count ? newest + 1 : 0;
}

static struct board *new_board(size_t memory_slots, size_t slots)
{
    struct board *board = keep(hpu_alloc(1, sizeof *board), free);

    *board = (struct board){{.read = read_memory,
                             .records = take_records,
                             .news = take_news,
                             .find_head = after_newest},
                            .memory = keep(hpu_alloc(memory_slots, sizeof *board->memory), free),
                            .memory_slots = memory_slots,
                            .slots = slots,
                            .longest_read = SIZE_MAX,
                            .reads_left = UINT32_MAX};
    return board;
}

static long poll_once(struct board *board)
{
    return hpu_ring_poll(board->ring, board->now_ns += 25 * HPU_MS);
}

static void settle(struct board *board)
{
    for (int i = 0; i < 4; i++)
        cr_assert_geq(poll_once(board), 0);
}

static void free_ring(void *ring)
{
    hpu_ring_free(ring);
}

static void attach(struct board *board, size_t slots, bool backlog)
{
    board->ring = keep(hpu_ring_new(&board->host, slots, backlog), free_ring);
    cr_assert_eq(poll_once(board), 0);
}

static void write_and_poll(struct board *board, size_t count, size_t step)
{
    for (size_t done = 0; done < count; done += step) {
        write_records(board, HPU_MIN(step, count - done));
        poll_once(board);
    }
    settle(board);
}

/* A board that we have followed for `count` records. */
static struct board *followed_board(size_t count)
{
    struct board *board = new_board(SLOTS, SLOTS);

    attach(board, SLOTS, false);
    write_and_poll(board, count, 300);
    return board;
}

static uint64_t lost(const struct board *board)
{
    return board->news[HPU_RING_LAPPED] + board->news[HPU_RING_SKIPPED];
}

static void assert_whole_from(const struct board *board, uint32_t first, uint64_t resets)
{
    cr_assert(board->first == first && board->last == board->written, "%u to %u of %u",
              board->first, board->last, board->written);
    cr_assert(board->jumps == 0 && lost(board) == 0);
    cr_assert_eq(board->news[HPU_RING_RESET], resets);
}

Test(ring, delivers_every_record_once_over_many_laps)
{
    assert_whole_from(followed_board(10 * SLOTS + 7), 1, 0);
}

Test(ring, skips_what_it_held_at_the_start)
{
    struct board *board = new_board(100000, 100000);

    write_records(board, 170000);
    attach(board, 100000, false);
    settle(board);
    cr_assert_eq(board->received, 0);
    write_and_poll(board, 50, 5);
    assert_whole_from(board, 170001, 0);
}

Test(ring, a_backlog_starts_at_the_oldest_record_and_runs_into_the_live_ones)
{
    static const struct {
        uint32_t before, meanwhile, first;
    } cases[] = {
        {0, 0, 1},    {0, 9, 1},      {500, 0, 1},     {500, 9, 1},
        {2000, 0, 1}, {2500, 0, 501}, {4000, 9, 2257}, {2500, 9, 757},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        struct board *board = new_board(SLOTS, SLOTS);

        write_records(board, cases[i].before);
        attach(board, SLOTS, true);
        write_records(board, cases[i].meanwhile);
        settle(board);
        write_and_poll(board, 700, 100);
        assert_whole_from(board, cases[i].first, 0);
    }
}

Test(ring, reads_little_more_than_what_is_new)
{
    struct board *board = new_board(131072, 131072);

    attach(board, 131072, false);
    write_and_poll(board, 1000, 1000);
    board->bytes_read = 0;
    write_and_poll(board, 500000, 2500);
    assert_whole_from(board, 1, 0);
    cr_assert_lt(board->bytes_read, 500000 * sizeof *board->memory * 5 / 4);

    board->bytes_read = 0;
    poll_once(board);
    cr_assert_lt(board->bytes_read, 4 * HPU_KIB);
}

Test(ring, waits_for_a_half_written_record_however_long_it_takes)
{
    for (unsigned beats = 1; beats < BEATS; beats++) {
        for (size_t count = 100; count < 2 * SLOTS; count += SLOTS) {
            struct board *board = followed_board(count);

            write_beats(board, 3 * BEATS + beats);
            settle(board);
            cr_assert_eq(board->last, count + 3);
            write_beats(board, BEATS - beats);
            settle(board);
            assert_whole_from(board, 1, 0);
        }
    }
}

Test(ring, a_record_that_is_never_finished_counts_as_lost)
{
    struct board *board = followed_board(100);

    write_beats(board, 2 * BEATS + 2);
    hpu_ring_finish(board->ring, board->now_ns);
    cr_assert(board->last == 102 && lost(board) == 1);
}

Test(ring, loses_nothing_to_short_reads_of_a_board_that_writes_meanwhile)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct board *board = followed_board(10);

        board->random = seed;
        board->longest_read = 50 + 40 * seed;
        board->beats_per_read = 2 + (unsigned)seed;
        while (board->written < 3 * SLOTS) {
            write_beats(board, hpu_random_below(&board->random, 2000));
            poll_once(board);
        }
        board->beats_per_read = 0;
        write_beats(board, BEATS - board->beat);
        hpu_ring_finish(board->ring, board->now_ns);
        assert_whole_from(board, 1, 0);
    }
}

Test(ring, a_lap_is_reported_and_what_the_ring_still_holds_is_delivered)
{
    for (size_t meanwhile = 0; meanwhile <= 30; meanwhile += 30) {
        struct board *board = followed_board(700);

        write_records(board, SLOTS + 450);
        poll_once(board);
        write_records(board, meanwhile);
        settle(board);
        write_and_poll(board, 100, 50);
        cr_assert(board->last == board->written && board->jumps == 1);
        cr_assert_eq(lost(board), 450 + (meanwhile ? 256 : 1));
        cr_assert_eq(board->received + lost(board), board->written);
        cr_assert_eq(board->news[HPU_RING_RESET], 0);
    }
}

/* The second read is the start of the survey, and the burst passes its end. */
Test(ring, a_board_that_overtakes_a_survey_is_followed_without_loss)
{
    for (size_t burst = 4000; burst < 20000; burst += 3000) {
        struct board *board = new_board(40000, 40000);

        attach(board, 40000, false);
        write_records(board, 100);
        board->burst = burst;
        board->reads_before_burst = 2;
        write_and_poll(board, 100, 10);
        assert_whole_from(board, 1, 0);
    }
}

Test(ring, a_burst_between_any_two_reads_of_a_backlog_loses_nothing)
{
    for (unsigned reads = 1; reads <= 10; reads++) {
        for (size_t later = 0; later <= 100; later += 100) {
            struct board *board = new_board(40000, 40000);

            write_records(board, 8000);
            board->burst = 3000;
            board->reads_before_burst = reads;
            attach(board, 40000, true);
            write_and_poll(board, later, later);
            assert_whole_from(board, 1, 0);
        }
    }
}

Test(ring, a_hole_that_a_burst_left_within_a_read_of_a_backlog_is_no_loss)
{
    for (unsigned reads = 1; reads <= 60; reads++) {
        struct board *board = new_board(8000, 8000);

        write_records(board, 300);
        board->longest_read = 4096;
        board->burst = 2000;
        board->reads_before_burst = reads;
        attach(board, 8000, true);
        write_and_poll(board, 100, 100);
        assert_whole_from(board, 1, 0);
    }
}

Test(ring, one_record_short_of_a_lap_loses_nothing)
{
    struct board *board = followed_board(700);

    write_and_poll(board, SLOTS - 1, SLOTS - 1);
    assert_whole_from(board, 1, 0);
}

Test(ring, a_board_that_laps_every_poll_is_never_silent_about_it)
{
    struct board *board = followed_board(0);

    for (int i = 0; i < 5; i++) {
        write_records(board, 3 * SLOTS + 11);
        poll_once(board);
    }
    cr_assert_geq(lost(board), 4 * SLOTS);
    hpu_ring_finish(board->ring, board->now_ns);
    cr_assert(board->last == board->written && board->received == SLOTS - 1);
    cr_assert_leq(board->received + lost(board), board->written);
}

Test(ring, follows_a_reset_whether_or_not_the_board_has_passed_us_again)
{
    static const size_t unread[] = {400, 0, 0}, after[] = {5, 650, 1500};

    for (size_t i = 0; i < HPU_COUNT(after); i++) {
        struct board *board = followed_board(SLOTS + 700);

        write_records(board, unread[i]);
        board->head = 0;
        write_and_poll(board, after[i], after[i]);
        write_and_poll(board, 2 * SLOTS, 300);
        assert_whole_from(board, 1, 1);
    }
}

/* The board goes back behind us and on past us, and is then reset, all between two polls. */
Test(ring, keeps_the_run_after_a_reset_while_it_reads_the_one_before)
{
    struct board *board = followed_board(SLOTS + 700);
    const uint32_t received = board->received;

    board->head = 600;
    write_records(board, 300);
    board->head = 0;
    write_records(board, 200);
    settle(board);
    cr_assert_eq(board->received - received, 500);
    assert_whole_from(board, 1, 2);
}

Test(ring, memory_that_was_cleared_is_a_reset_and_no_lap)
{
    struct board *board = followed_board(SLOTS + 700);

    memset(board->memory, 0, SLOTS * sizeof *board->memory);
    board->head = 0;
    settle(board);
    write_and_poll(board, 900, 100);
    assert_whole_from(board, 1, 1);
}

Test(ring, goes_on_where_it_was_whichever_read_finds_the_device_away)
{
    for (unsigned reads = 0; reads < 12; reads++) {
        struct board *board = followed_board(SLOTS - 300);

        write_records(board, 900);
        board->reads_left = reads;
        cr_assert_eq(poll_once(board), -1);
        write_records(board, 200);
        board->reads_left = UINT32_MAX;
        settle(board);
        assert_whole_from(board, 1, 0);
    }
}

Test(ring, passes_a_slot_that_did_not_change)
{
    struct board *board = followed_board(100);

    write_records(board, 20);
    board->memory[110] = (struct hpu_ring_record){0};
    settle(board);
    settle(board);
    cr_assert(board->last == 120 && board->received == 119 && lost(board) == 1);
}

Test(ring, vouches_only_for_silence_that_it_saw)
{
    struct board *board = followed_board(100);

    board->now_ns += 60 * HPU_SECOND; /* We were not looking. */
    write_and_poll(board, 10, 10);
    cr_assert_lt(board->quiet_ns, HPU_SECOND);

    board->now_ns += 30 * HPU_SECOND;
    poll_once(board);
    write_and_poll(board, 10, 10);
    cr_assert(board->quiet_ns >= 30 * HPU_SECOND && board->quiet_ns < 31 * HPU_SECOND);
}

Test(ring, learns_that_the_board_wraps_earlier_than_we_were_told)
{
    struct board *board = new_board(262144, 65536);

    attach(board, 262144, false);
    write_and_poll(board, 200000, 3000);
    assert_whole_from(board, 1, 0);
    cr_assert_eq(board->news[HPU_RING_RESIZED], 65536);

    board->slots = 262144; /* Another bitstream. */
    write_and_poll(board, 400000, 3000);
    assert_whole_from(board, 1, 0);
}

Test(ring, says_so_when_the_board_writes_beyond_the_ring)
{
    struct board *board = new_board(2 * SLOTS, 2 * SLOTS);

    attach(board, SLOTS, false);
    write_and_poll(board, SLOTS + 600, 300);
    cr_assert(board->last == SLOTS && board->news[HPU_RING_LARGER] == SLOTS);
}

/* take_records fails on a record that is torn or out of order, or that follows a silent gap. */
Test(ring, no_mixture_of_laps_outages_and_racing_writes_makes_a_gap_silent)
{
    for (uint64_t seed = 0; seed < 1000; seed++) {
        struct board *board = followed_board(1 + 3 * seed);

        board->random = seed;
        board->longest_read = 4000;
        board->beats_per_read = (unsigned)seed % 3 * 20;
        for (int step = 0; step < 30; step++) {
            uint64_t luck = hpu_random_below(&board->random, 8);

            write_beats(board,
                        hpu_random_below(&board->random, BEATS * (luck == 0 ? 3 * SLOTS : 500)));
            board->reads_left = luck == 1 ? (unsigned)step : UINT32_MAX;
            poll_once(board);
        }
        board->beats_per_read = 0;
        board->reads_left = UINT32_MAX;
        write_beats(board, BEATS - board->beat);
        write_and_poll(board, 40, 2);
        hpu_ring_finish(board->ring, board->now_ns);
        cr_assert_eq(board->last, board->written, "seed %ju", (uintmax_t)seed);
        cr_assert_eq(board->news[HPU_RING_RESET], 0, "seed %ju", (uintmax_t)seed);
        cr_assert_leq(board->received + lost(board), board->written, "seed %ju", (uintmax_t)seed);
    }
}

/* Polls as the ring asks for this long, and returns how often that was. */
static unsigned poll_for(struct board *board, uint64_t ns)
{
    unsigned polls = 0;

    for (const uint64_t end_ns = board->now_ns + ns; board->now_ns < end_ns; polls++)
        hpu_ring_poll(board->ring, board->now_ns += hpu_ring_pause_ns(board->ring));
    return polls;
}

Test(ring, an_idle_board_is_polled_eight_times_a_second_until_it_writes)
{
    struct board *board = new_board(1 << 21, 1 << 21);

    write_records(board, 1500000);
    attach(board, 1 << 21, false);
    for (int job = 0; job < 2; job++) { /* First with the head unknown. */
        poll_for(board, 5 * HPU_SECOND);
        cr_assert_eq(poll_for(board, 2 * HPU_SECOND), 16);
        write_records(board, 6);
        poll_for(board, 150 * HPU_MS);
        assert_whole_from(board, 1500001, 0);
        cr_assert_eq(poll_for(board, HPU_SECOND / 2), 20);
    }
}

Test(ring, a_small_idle_ring_is_not_lapped_by_a_board_that_wakes_at_a_record_a_microsecond)
{
    struct board *board = new_board(1 << 17, 1 << 17);

    attach(board, 1 << 17, false);
    write_and_poll(board, 100, 100);
    poll_for(board, 5 * HPU_SECOND);
    for (int i = 0; i < 20; i++) {
        write_records(board, hpu_ring_pause_ns(board->ring) / HPU_US);
        poll_for(board, 1);
    }
    settle(board);
    assert_whole_from(board, 1, 0);
}
