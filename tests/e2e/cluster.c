/* `cluster`, `explain --board` and the timeline of a cluster, against the model's truth. */
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "hpu/cluster/cluster.h"
#include "tests/support/cluster_sets.h"
#include "tests/support/exported.h"
#include "tests/support/peer.h"

SUITE(cluster);

#define RUN_MODEL(...) RUN_OK("hputrace-mockup", __VA_ARGS__)
#define EACH(type, item, buf)                                                                   \
    for (const struct type *item = (const struct type *)(buf).data; /* NOLINT(*-parentheses) */ \
         (item) && (const uint8_t *)(item) < (buf).data + (buf).size; (item)++)

static yajl_val section(yajl_val answer, const char *name)
{
    return member(member(answer, "sections"), name);
}

static bool is_null(yajl_val answer, size_t row, const char *column)
{
    return YAJL_IS_NULL(cell(answer, row, column));
}

static unsigned board_in(yajl_val answer, size_t row, const char *column)
{
    const char *name = scalar_text(cell(answer, row, column));

    return (unsigned)(name[strlen(name) - 1] - '0');
}

static void free_truth(void *truth)
{
    hpu_cluster_truth_fini(truth);
    free(truth);
}

static void read_set(struct hpu_cluster_program *set, const char *base)
{
    struct hpu_error err;

    for (const char *path; access(path = text("%s_v%u.asm", base, set->count), F_OK) == 0;)
        cr_assert_eq(hpu_program_text_parse(&set->boards[set->count++],
                                            hpu_text_of(read_file(path, NULL)), HPU_HEX_AUTO, &err),
                     0);
}

static struct hpu_cluster_config config_for(uint64_t iops, unsigned seed)
{
    struct hpu_model_config run = hpu_model_defaults();

    run.machine = *HPU_DEFAULT_HARDWARE;
    run.iops = iops;
    run.seed = seed;
    return hpu_cluster_config_of(&run);
}

static const struct hpu_cluster_truth *truth_of(const char *base,
                                                const struct hpu_cluster_config *config)
{
    struct hpu_cluster_truth *truth = keep(hpu_alloc(1, sizeof *truth), free_truth);
    struct hpu_cluster_program set = {0};
    struct hpu_error err;

    read_set(&set, base);

    struct hpu_cluster *cluster = hpu_cluster_new(config, &set, 1, truth, &err);
    for (struct hpu_cluster_event event; hpu_cluster_next(cluster, &event);)
        continue;
    hpu_cluster_free(cluster);
    hpu_cluster_program_fini(&set);
    return truth;
}

/* Runs the set here, and has the mockup write the same run to a directory of that name. */
static const struct hpu_cluster_truth *model_files(const char *base, const char *name,
                                                   unsigned seed, unsigned skew)
{
    struct hpu_cluster_config config = config_for(3, seed);

    config.skew = skew;
    RUN_MODEL("--cluster", base, "--iops=3", text("--seed=%u", seed), text("--skew=%u", skew),
              "--output", scratch(name));
    return truth_of(base, &config);
}

static const struct hpu_cluster_part *part_in(const struct hpu_cluster_truth *truth,
                                              yajl_val answer, size_t row)
{
    EACH (hpu_cluster_part, part, truth->parts)
        if ((int64_t)part->iop == cell_int(answer, row, "iop") &&
            part->board == board_in(answer, row, "stream"))
            return part;
    cr_assert_fail("the model has no such part");
    return NULL;
}

/* Returns how many rows tell whether they are the straggler. */
static size_t assert_placed(const struct hpu_cluster_truth *truth, yajl_val answer)
{
    size_t told = 0;
    const int64_t zero = cell_int(answer, 0, "start") - (int64_t)part_in(truth, answer, 0)->start;

    cr_assert_eq(row_count(answer), truth->parts.size / sizeof(struct hpu_cluster_part));
    for (size_t row = 0; row < row_count(answer); row++) {
        const struct hpu_cluster_part *part = part_in(truth, answer, row);
        bool last = true;

        EACH (hpu_cluster_part, other, truth->parts)
            last &= other->iop != part->iop || other->end <= part->end;
        cr_assert_eq(cell_int(answer, row, "span"), (int64_t)(part->end - part->start));
        cr_assert_leq(llabs(cell_int(answer, row, "start") - zero - (int64_t)part->start),
                      cell_int(answer, row, "uncertainty"));
        cr_assert_eq(cell_int(answer, row, "iid"), part->iid);
        if (!is_null(answer, row, "straggler")) {
            assert_same(scalar_text(cell(answer, row, "straggler")), last ? "true" : "false");
            told++;
        }
    }
    return told;
}

static void assert_aligned(const struct hpu_cluster_truth *truth, yajl_val answer)
{
    cr_assert_eq(assert_placed(truth, answer), row_count(answer));
}

/* Returns how many have a flag. */
static size_t assert_waits(const struct hpu_cluster_truth *truth, yajl_val waits)
{
    size_t flags = 0;

    for (size_t row = 0; row < row_count(waits); row++) {
        const struct hpu_cluster_part *part = part_in(truth, waits, row);
        const struct hpu_cluster_wait *cause = NULL;

        EACH (hpu_cluster_wait, wait, truth->waits)
            if (wait->board == part->board && wait->iop == part->iop &&
                wait->noticed > wait->reached &&
                (int64_t)(wait->released - part->start) <= cell_int(waits, row, "reltime"))
                cause = wait;
        if (is_null(waits, row, "from"))
            continue;
        cr_assert(cause && !cause->for_source && board_in(waits, row, "from") == cause->from);
        cr_assert(is_null(waits, row, "flag") || cell_int(waits, row, "flag") == cause->flag);
        flags += !is_null(waits, row, "flag");
    }
    return flags;
}

static const char *text_at(yajl_val event, const char *key)
{
    const yajl_val value = yajl_tree_get(event, (const char *[]){key, NULL}, yajl_t_any);

    return value ? scalar_text(value) : "";
}

static double number_at(yajl_val event, const char *key)
{
    return member(event, key)->u.number.d;
}

static bool is_phase(yajl_val event, char phase)
{
    return *member(event, "ph")->u.string == phase;
}

static const char *slice_under(yajl_val events, yajl_val end)
{
    for (size_t i = 0; i < events->u.array.len; i++) {
        const yajl_val event = events->u.array.values[i];

        if (is_phase(event, 'X') && number_at(event, "ts") == number_at(end, "ts") &&
            number_at(event, "tid") == number_at(end, "tid") &&
            number_at(event, "pid") == number_at(end, "pid"))
            return text_at(event, "name");
    }
    return "no slice";
}

static yajl_val timeline_of(const char *first, const char *others)
{
    RUN_OK("sh", "-c", text("\"$0\" export --to chrome -o \"$1\" %s %s", first, others),
           program("hputrace-query"), scratch("timeline.json"));
    return member(parse_json(read_file(scratch("timeline.json"), NULL)), "traceEvents");
}

/* In microseconds, of the latest timeline. */
static double base_time(void)
{
    const char *key = "\"baseTimeNanoseconds\":";
    const char *at = strstr(read_file(scratch("timeline.json"), NULL), key);

    return at ? strtod(at + strlen(key), NULL) / 1000 : 0;
}

/* Returns how many there are. */
static size_t assert_arrows(yajl_val events, yajl_val answer)
{
    const double base = base_time();
    size_t arrows = 0, row = 0;

    for (size_t i = 0; i < events->u.array.len; i++) {
        const yajl_val event = events->u.array.values[i];

        if (is_phase(event, 'X') && strncmp(member(event, "name")->u.string, "IOp ", 4) == 0) {
            for (row = 0;
                 board_in(answer, row, "stream") + 1 != number_at(event, "pid") ||
                 (double)cell_int(answer, row, "iop") != number_at(member(event, "args"), "iop");)
                row++;
            cr_assert_lt(
                fabs(base + number_at(event, "ts") - cell_real(answer, row, "start") / 400), 0.01);
        } else if (is_phase(event, 's')) {
            const yajl_val head = events->u.array.values[i + 1];

            cr_assert(is_phase(head, 'f') && number_at(head, "id") == number_at(event, "id"));
            cr_assert_gt(number_at(head, "ts"), number_at(event, "ts"));
            cr_assert_neq(number_at(head, "pid"), number_at(event, "pid"));
            assert_contains(slice_under(events, event), "NOTIFY F");
            assert_contains(slice_under(events, head), "LD R");
            arrows++;
        }
    }
    return arrows;
}

Test(cluster, upstreams_sets_are_aligned_from_files_alone_and_no_arrow_points_backwards)
{
    for (const char *const *name = ARGS("mhmul64f2", "mhmul16f4"); *name; name++) {
        const struct hpu_cluster_truth *truth = NULL;

        for (unsigned seed = 1; seed <= 3; seed++) {
            const unsigned skew = (unsigned[]){500000, 0, 15000}[seed - 1];

            truth = model_files(sample_set(*name), *name, seed, skew);

            const yajl_val answer = QUERY("cluster", scratch(*name));
            const size_t flags = assert_waits(truth, section(answer, "waits"));

            assert_same(warning_codes(answer), "");
            assert_aligned(truth, answer);
            cr_assert(flags >= 9 || skew > 20000, "%s, skew %u", *name, skew);
        }

        const yajl_val one = QUERY("cluster", scratch(*name), "--iop=1");
        const size_t arrows =
            assert_arrows(timeline_of(text("%s/*", scratch(*name)), "--iop=1"), one);
        cr_assert_geq(arrows, 3);
        cr_assert_eq(arrows, assert_waits(truth, section(one, "waits")));
    }
}

Test(cluster, stays_right_on_boards_with_all_the_microcontrollers_traits)
{
    const char *batch = "PBS_F R0 R0 PbsNone\nST TD[0].0 R0\nST TH.0 R0\n";
    const char *sums = "LD R0 TH.0\nADD R1 R0 R0\nADD R2 R0 R0\nADD R3 R0 R0\nADD R4 R0 R0\n"
                       "ADD R5 R0 R0\nADD R6 R0 R0\nADD R7 R0 R0\nADD R8 R0 R0\nST TD[0].1 R8\n";
    /* Board 1 begins by waiting. Its buffer is just long enough to be sent at each later WAIT. */
    const char *base = write_set(
        "relay",
        ARGS(text("LD R0 TS[0].0\n%sNOTIFY N1 F1\n%sNOTIFY N1 F2\n%s%sNOTIFY N1 F3\n", batch, batch,
                  batch, batch),
             text("LD_B2B F1 TH.0\nWAIT F1 TH.0\nLD R9 TS[0].1\n%sWAIT F2\n%sWAIT F3\n%s%s", sums,
                  sums, sums, batch)));
    struct hpu_cluster_config config = config_for(300, 7);

    config.run.queued = config.buffers = config.remote_results = true;
    config.tick = 40000;
    config.threads = 32;
    config.sources[0] = config.sources[1] = HPU_SOURCES_PREVIOUS;
    RUN_MODEL("--cluster", base, "--iops=300", "--seed=7", "--queued", "--buffer", "--tick=40000",
              "--remote-results", "--threads=32", "--sources=previous", "--output", scratch("run"));

    const struct hpu_cluster_truth *truth = truth_of(base, &config);
    const yajl_val answer = QUERY("cluster", scratch("run"));
    cr_assert(total_int(answer, "iops") == 300 && total_int(answer, "unmatched") == 0);
    cr_assert_eq(warning_count(answer, "offset-jumped") + warning_count(answer, "unexplained-wait"),
                 0);
    cr_assert_eq(assert_placed(truth, answer), 600);
    cr_assert_eq(assert_waits(truth, section(answer, "waits")), 600);
    assert_column(section(QUERY("explain", "--board=1", scratch("run"), "--iop=280"), "waits"),
                  "flag", "2 3");

    const yajl_val events = timeline_of(text("%s/*", scratch("run")), "");
    cr_assert_eq(assert_arrows(events, answer), 600);
}

/* Sends a run to the streams 0 and 1, with counters that are 0 at each board's first event. */
static void send_from_zero(const char *base)
{
    struct hpu_model_config run = hpu_model_defaults();
    struct hpu_cluster_program set = {0};
    struct hputrace *writers[] = {open_writer("0"), open_writer("1")};
    uint64_t first[] = {HPU_NONE, HPU_NONE};
    struct hpu_error err;

    read_set(&set, base);
    run.iops = 2;

    struct hpu_cluster_config config = hpu_cluster_config_of(&run);
    config.skew = 500000;

    struct hpu_cluster *cluster = hpu_cluster_new(&config, &set, 1, NULL, &err);
    for (struct hpu_cluster_event next; hpu_cluster_next(cluster, &next);) {
        first[next.board] = HPU_MIN(first[next.board], next.event.time);
        next.event.time -= first[next.board];
        cr_assert_eq(
            hputrace_events(writers[next.board], (const struct hputrace_event *)&next.event, 1), 0);
    }
    cr_assert(hputrace_close(writers[0]) == 0 && hputrace_close(writers[1]) == 0);
    hpu_cluster_free(cluster);
    hpu_cluster_program_fini(&set);
}

Test(cluster, a_timeline_starts_at_0_when_a_board_starts_before_the_reference)
{
    size_t moved = 0;

    start_daemon(NULL);
    send_from_zero(sample_set("mhmul64f2"));
    for (int first = 0; first < 2; first++) {
        const char *a = first ? "1" : "0", *b = first ? "0" : "1";
        const yajl_val events = timeline_of(a, b);
        double least = INFINITY;

        for (size_t i = 0; i < events->u.array.len; i++)
            if (!is_phase(events->u.array.values[i], 'M'))
                least = fmin(least, number_at(events->u.array.values[i], "ts"));
        cr_assert(least >= 0 && least < 100, "%g", least);
        if (first == 0)
            assert_arrows(events, QUERY("cluster", a, b));
        moved += base_time() < 0;
    }
    cr_assert_eq(moved, 1);
}

Test(cluster, a_known_skew_and_link_narrow_the_uncertainty_of_eight_boards)
{
    const struct hpu_cluster_truth *truth = model_files(sample_set("mhmul8f8"), "run", 4, 48);
    const yajl_val loose = QUERY("cluster", scratch("run"));
    const yajl_val tight = QUERY("cluster", scratch("run"), "--start-skew=60", "--link-delay=400");

    assert_aligned(truth, loose);
    assert_aligned(truth, tight);
    cr_assert_lt(total_int(tight, "max_uncertainty"), 1000);
    cr_assert_gt(assert_waits(truth, section(tight, "waits")),
                 assert_waits(truth, section(loose, "waits")));
}

/* Each board works, tells the other two, and waits for both. */
static const char *write_exchange(void)
{
    const char *sources[4] = {0};

    for (unsigned board = 0; board < 3; board++) {
        const unsigned next = (board + 1) % 3, other = (board + 2) % 3;

        sources[board] = text("LD R0 @0\nPBS_F R0 R0 PbsNone\nPBS_F R0 R0 PbsNone\n"
                              "NOTIFY N%u F%u\nNOTIFY N%u F%u\nWAIT F%u\nWAIT F%u\n"
                              "PBS_F R0 R0 PbsNone\n",
                              next, board + 1, other, board + 1, next + 1, other + 1);
    }
    return write_set("exchange", sources);
}

static yajl_val with_slow_board(const char *base, unsigned board)
{
    RUN_MODEL("--cluster", base, "--iops=3", "--output", scratch("slow"), "--seed=5",
              text("--set=%u:batch_floor=291847", board),
              text("--set=%u:batch_slope=33715", board));
    /* These boards do not sleep. One that does could end later than a slow one. */
    return QUERY("cluster", scratch("slow"), "--link-delay=20000");
}

static void assert_is_named(yajl_val answer, unsigned slow)
{
    const yajl_val boards = section(answer, "boards");

    assert_same(scalar_text(member(member(answer, "totals"), "slowest")), text("%u", slow));
    assert_same(warning_codes(answer), "slow-board");
    for (unsigned board = 0; board < row_count(boards); board++)
        cr_assert_float_eq(cell_real(boards, board, "slowdown"), board == slow ? 0.2 : 0, 0.01);
}

Test(cluster, names_a_board_whose_batches_are_slower_and_the_others_wait_longer)
{
    const char *base = write_exchange();

    RUN_MODEL("--cluster", base, "--iops=3", "--output", scratch("even"));

    const yajl_val even = QUERY("cluster", scratch("even"));
    assert_same(scalar_text(member(member(even, "totals"), "slowest")), "null");
    for (unsigned slow = 0; slow < 3; slow++) {
        const yajl_val answer = with_slow_board(base, slow);

        assert_is_named(answer, slow);
        cr_assert_eq(total_real(answer, "balance"), 1);
        for (size_t row = 0; row < 9; row++) {
            const int64_t growth =
                cell_int(answer, row, "waiting") - cell_int(even, row, "waiting");

            assert_same(scalar_text(cell(answer, row, "straggler")),
                        row % 3 == slow ? "true" : "false");
            /* Two batches, each longer by a fifth of 878 * 277 cycles. */
            cr_assert_lt(llabs(growth - (row % 3 == slow ? 0 : 97282)), 100);
        }
    }
}

Test(cluster, names_a_slow_sender_although_its_receiver_finishes_last)
{
    RUN_MODEL("--cluster", sample_set("mhmul16f4"), "--iops=3", "--output", scratch("even"));

    const yajl_val even = section(QUERY("cluster", scratch("even")), "boards");
    const yajl_val answer = with_slow_board(sample_set("mhmul16f4"), 1);
    const yajl_val boards = section(answer, "boards");

    assert_is_named(answer, 1);
    assert_column(boards, "last", "3 0 0 0");
    assert_column(boards, "pbs", "126 90 69 72");
    for (unsigned board = 0; board < 4; board += 2)
        cr_assert_gt(cell_int(boards, board, "waiting"), cell_int(even, board, "waiting"));

    /* Board 2 waits for board 1 alone, but another's NOTIFY may come at the same time. */
    const yajl_val waits = section(answer, "waits");
    int64_t untold = 0;
    for (size_t row = 0; row < row_count(waits); row++)
        if (board_in(waits, row, "stream") == 2 && is_null(waits, row, "from"))
            untold += cell_int(waits, row, "waiting");
    cr_assert_gt(cell_int(boards, 1, "awaited"), 0);
    cr_assert_eq(cell_int(boards, 1, "awaited") + untold, cell_int(boards, 2, "waiting"));
}

static bool all_streams_have(const char *column, const char *value)
{
    const yajl_val streams = QUERY("streams");
    bool all = row_count(streams) == 8;

    for (size_t row = 0; all && row < 8; row++)
        all = strcmp(scalar_text(cell(streams, row, column)), value) == 0;
    return all;
}

Test(cluster, eight_rings_in_real_time_lose_nothing_and_match_every_iid)
{
    const char *base = sample_set("mhmul8f8");
    struct process *feeds[8];

    DAEMON(NULL);
    RUN_MODEL("--cluster", base, "--ring", scratch("rings"), "--iops=0");
    for (unsigned board = 0; board < 8; board++)
        feeds[board] = start(ARGS("hputrace-feed", text("--stream=hpu.%u", board), "--device",
                                  scratch(text("rings/%u.ring", board))));
    EVENTUALLY(all_streams_have("iops", "0"));
    RUN_MODEL("--cluster", base, "--ring", scratch("rings"), "--iops=600", "--rate=realtime",
              "--seed=8");
    for (unsigned board = 0; board < 8; board++)
        succeeded(stop(feeds[board], SIGTERM));
    cr_assert(all_streams_have("iops", "600") && all_streams_have("lost", "0"));

    const yajl_val answer =
        QUERY("cluster", "hpu.0", "hpu.1", "hpu.2", "hpu.3", "hpu.4", "hpu.5", "hpu.6", "hpu.7");
    /* On a loaded machine the mockup writes late, which no board does, and so is dated wrongly. */
    cr_assert_eq(warning_count(answer, "unaligned") + warning_count(answer, "ring-lapped"), 0);
    cr_assert(total_int(answer, "iops") == 600 && total_int(answer, "unmatched") == 0);
    cr_assert_eq(row_count(answer), 4800);
    for (size_t row = 0; row < 4800; row++) {
        cr_assert(cell_int(answer, row, "iid") == (int64_t)(row / 8 % 255 + 1) &&
                  cell_int(answer, row, "iop") == (int64_t)(row / 8) &&
                  !is_null(answer, row, "span"));
    }
}

Test(cluster, a_capture_too_long_to_hold_gives_the_same_for_every_iop)
{
    DAEMON("--query-memory=16MiB");
    RUN_MODEL("--cluster", write_pair(), "--stream=c", "--iops=20000", "--rate=max");

    const yajl_val answer = QUERY("cluster", "c.0", "c.1", "--section=boards");
    const yajl_val one = QUERY("cluster", "c.0", "c.1", "--section=boards", "--iop=19999");
    const yajl_val offsets = QUERY("cluster", "c.0", "c.1", "--section=offsets");

    assert_same(warning_codes(answer), "");
    assert_column(answer, "iops", "20000 20000");
    assert_column(one, "iops", "1 1");
    cr_assert_gt(cell_int(one, 1, "waiting"), 240000);
    /* Each of the two schedulers polls every 13 cycles, in a phase that moves. */
    cr_assert_leq(llabs(cell_int(answer, 1, "waiting") / 20000 - cell_int(one, 1, "waiting")), 26);
    cr_assert_eq(cell_int(answer, 0, "awaited"), cell_int(answer, 1, "waiting"));
    assert_column(offsets, "iops", "20000 20000");
}

Test(cluster, boards_that_nothing_ties_get_no_start_and_export_as_they_do_alone)
{
    const char *work = "LD R0 @0\nPBS_F R0 R0 PbsNone\nST @1 R0\n";

    RUN_MODEL("--cluster", write_set("apart", ARGS(work, work)), "--iops=2", "--output",
              scratch("run"));

    const yajl_val answer = QUERY("cluster", scratch("run"));
    assert_same(warning_codes(answer), "unaligned");
    assert_column(answer, "iid", "1 1 2 2");
    assert_column(answer, "uncertainty", "0 null 0 null");
    assert_column(answer, "straggler", "null null null null");
    cr_assert(is_null(answer, 1, "start") && is_null(section(answer, "offsets"), 1, "offset"));

    const yajl_val both = timeline_of(scratch("run/0.bin"), scratch("run/1.bin"));
    const yajl_val alone = timeline_of(scratch("run/1.bin"), "");
    cr_assert_eq(both->u.array.len, 2 * alone->u.array.len);
    for (size_t i = 0; i < alone->u.array.len; i++)
        assert_same(text_at(both->u.array.values[alone->u.array.len + i], "ts"),
                    text_at(alone->u.array.values[i], "ts"));
}

Test(cluster, the_time_of_day_ties_boards_that_never_wait)
{
    const char *work = "LD R0 @0\nPBS_F R0 R0 PbsNone\nST @1 R0\n";

    DAEMON(NULL);
    RUN_MODEL("--cluster", write_set("apart", ARGS(work, work)), "--iops=2", "--stream=c");

    const yajl_val answer = QUERY("cluster", "c.0", "c.1");
    assert_same(warning_codes(answer), "");
    cr_assert_leq(llabs(cell_int(answer, 1, "start") - cell_int(answer, 0, "start")),
                  cell_int(answer, 1, "uncertainty"));
}

Test(cluster, says_when_waits_have_no_cause_or_iops_no_iid)
{
    RUN_MODEL("--cluster", sample_set("mhmul16f4"), "--iops=2", "--output", scratch("run"));

    const yajl_val part = QUERY("cluster", scratch("run/0.bin"), scratch("run/3.bin"));
    cr_assert(warning_count(part, "unexplained-wait") == 2 &&
              warning_count(part, "unaligned") == 2);
    assert_column(section(part, "boards"), "awaited", "0 0");

    const yajl_val old =
        QUERY("cluster", MOCKUP_TRACE("old.bin", "--iops=3", "--output-format=p28"),
              scratch("run/1.bin"));
    cr_assert(warning_count(old, "no-iid") == 3 && warning_count(old, "lone-iop") == 2);
    cr_assert_eq(total_int(old, "unmatched"), 5);
}

Test(cluster, explain_lists_the_waits_and_with_the_other_boards_their_causes)
{
    const struct hpu_cluster_truth *truth = model_files(write_pair(), "run", 6, 1000);
    const yajl_val alone = QUERY("explain", "--file", scratch("run/1.bin"), "--iop=1");
    const yajl_val among = QUERY("explain", "--board=1", scratch("run"), "--iop=1");
    const yajl_val waits = section(among, "waits");
    const struct hpu_cluster_wait *wait = (const struct hpu_cluster_wait *)truth->waits.data + 1;

    assert_same(rows_text(among, NULL), rows_text(alone, NULL));
    assert_same(rows_text(waits, "from flag"), rows_text(section(alone, "waits"), "from flag"));
    assert_column(section(alone, "waits"), "from", "null");
    assert_column(waits, "from", "0");
    assert_column(waits, "flag", "1");
    /* The pool runs empty when its one load retires, 430 cycles on. */
    cr_assert_leq(
        llabs(total_int(waits, "waiting") + 430 - (int64_t)(wait->released - wait->reached)), 24);
    cr_assert_eq(total_int(waits, "waiting"),
                 cell_int(QUERY("cluster", scratch("run")), 3, "waiting"));
}

Test(cluster, refuses_what_is_no_cluster)
{
    const char *board = MOCKUP_TRACE("0.bin", "--iops=1");
    const struct {
        const char *const *arguments, *message;
    } cases[] = {
        {ARGS("hputrace-query", "cluster", board), "two or more boards"},
        {ARGS("hputrace-query", "cluster", board, hostile_profile()), "holds spans"},
        {ARGS("hputrace-query", "cluster", board, board, board, board, board, board, board, board,
              board),
         "at most 8 boards"},
        {ARGS("hputrace-query", "explain", "--board=9", board), "'9' is not among the streams"},
    };

    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const struct process *run = finish(start(cases[i].arguments));

        assert_contains(run->err, cases[i].message);
        cr_assert_neq(run->status, 0);
    }
}
