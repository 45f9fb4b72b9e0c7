/* Several boards as one machine. Each table but `boards` is a walk of its own over the IOps. */
#include <inttypes.h>

#include "daemon/answer/cells.h"
#include "daemon/commands/cluster/walk.h"

/* Inferred starts make services differ by far less. */
#define SLOW_BOARD 0.02

#define ROW(report, ...) hpu_answer_row(&(report)->query->answer, (struct hpu_value[]){__VA_ARGS__})

struct board {
    uint64_t iops, pbs, awaited, last, untied;
    struct hpu_sum waiting;
    struct run { /* Of IOps with one offset. */
        uint64_t first, count;
        struct hpu_placing placing;
    } run;
};

struct report {
    struct hpu_query *query;
    struct hpu_cluster_walk *walk;
    struct hpu_view clock; /* Gives the tables a frequency, and no stream. */
    bool listing;          /* The rows of the table in hand are asked for. */
    struct board boards[HPU_BOARD_LIMIT];
    uint64_t iops, nameless, lone, pbs, uncertainty;
    uint64_t even_pbs; /* Had each board done as many as the IOp's busiest. */
};

static struct hpu_value name_cell(const struct report *report, int board)
{
    return hpu_string(board == HPU_UNTOLD ? NULL : report->query->views[board].name);
}

static struct hpu_value iid_cell(const struct hpu_share *share)
{
    return share->iid == HPU_UNTOLD ? hpu_null() : hpu_int(share->iid);
}

static struct hpu_value common_cell(const struct hpu_placing *placing, uint64_t time)
{
    return placing->uncertainty == HPU_NONE || time == HPU_NONE
               ? hpu_null()
               : hpu_int((int64_t)(time + (uint64_t)placing->offset));
}

static void count_share(struct report *report, const struct hpu_joint_iop *iop, int index)
{
    const struct hpu_share *share = iop->shares[index];
    const struct hpu_placing *placing = &iop->placings[index];
    struct board *board = &report->boards[index];

    board->iops++;
    board->pbs += share->pbs;
    board->last += placing->last == 1;
    hpu_sum_add(&board->waiting, hpu_uint(share->waiting));
    if (placing->uncertainty == HPU_NONE)
        board->untied++;
    else
        report->uncertainty = HPU_MAX(report->uncertainty, placing->uncertainty);
    for (size_t i = 0; i < share->stall_count; i++)
        if (share->stalls[i].from != HPU_UNTOLD)
            report->boards[share->stalls[i].from].awaited += share->stalls[i].waiting;
}

static const struct hpu_column iop_columns[] = {
    {"iid", HPU_TYPE_INTEGER},     {"stream", HPU_TYPE_TEXT},
    {"iop", HPU_TYPE_INTEGER},     {"start", HPU_TYPE_CYCLES},
    {"span", HPU_TYPE_CYCLES},     {"pbs", HPU_TYPE_INTEGER},
    {"waiting", HPU_TYPE_CYCLES},  {"straggler", HPU_TYPE_BOOLEAN},
    {"pbs_share", HPU_TYPE_SHARE}, {"uncertainty", HPU_TYPE_CYCLES},
};

static bool add_iop(void *context, const struct hpu_joint_iop *iop)
{
    struct report *report = context;
    uint64_t count = 0, pbs = 0, most = 0;

    HPU_EACH_SHARE (board, iop) {
        count++;
        pbs += iop->shares[board]->pbs;
        most = HPU_MAX(most, iop->shares[board]->pbs);
    }
    HPU_EACH_SHARE (board, iop) {
        const struct hpu_share *share = iop->shares[board];
        const struct hpu_placing *placing = &iop->placings[board];
        const bool named = share->iid != HPU_UNTOLD;

        count_share(report, iop, board);
        report->nameless += !named;
        report->lone += named && count == 1 && (share->notice_count > 0 || share->stall_count > 0);
        if (report->listing)
            ROW(report, iid_cell(share), name_cell(report, board), hpu_uint(share->number),
                common_cell(placing, share->start), hpu_elapsed_cell(share->start, share->end),
                hpu_uint(share->pbs), hpu_uint(share->waiting),
                placing->last == HPU_UNTOLD ? hpu_null() : hpu_bool(placing->last),
                hpu_ratio(share->pbs, named ? pbs : 0), hpu_uint(placing->uncertainty));
    }
    report->iops++;
    report->pbs += count > 1 ? pbs : 0;
    report->even_pbs += count > 1 ? count * most : 0;
    return true;
}

/* How much longer its batches took than the quickest board's of the same sizes; NAN if no other
 * board had any of those. */
static double slowdown_of(const struct hpu_cluster_walk *walk, int board)
{
    double took = 0, needed = 0;

    for (size_t size = 1; size < HPU_WALK_BATCH_SIZES; size++) {
        double quickest = INFINITY;
        int boards = 0;

        for (const struct hpu_walk_board *each = walk->boards; each < walk->boards + walk->count;
             each++) {
            if (each->batches[size].count > 0) {
                quickest = fmin(quickest, each->batches[size].service / each->batches[size].count);
                boards++;
            }
        }
        if (boards > 1) {
            took += walk->boards[board].batches[size].service;
            needed += walk->boards[board].batches[size].count * quickest;
        }
    }
    return needed > 0 ? fmax(took / needed - 1, 0) : NAN;
}

static int slowest_of(const struct hpu_cluster_walk *walk)
{
    int slowest = HPU_UNTOLD;
    double most = SLOW_BOARD;

    for (int board = 0; board < walk->count; board++) {
        if (slowdown_of(walk, board) > most) {
            most = slowdown_of(walk, board);
            slowest = board;
        }
    }
    return slowest;
}

static void warn(const struct report *report)
{
    const struct hpu_cluster_walk *walk = report->walk;
    const struct hpu_view *views = report->query->views;
    struct hpu_answer *answer = &report->query->answer;

    for (int board = 0; board < walk->count; board++) {
        const uint64_t untied = report->boards[board].untied;

        hpu_answer_warn(answer, "unaligned", untied,
                        "nothing ties %s to %s in %" PRIu64 " of its IOps, so those have no start: "
                        "neither a time of day nor a wait for a NOTIFY",
                        views[board].name, views[walk->alignment.reference].name, untied);
        hpu_answer_warn(answer, "slow-board", slowdown_of(walk, board) > SLOW_BOARD,
                        "the batches of %s take %.1f%% longer than the quickest board's",
                        views[board].name, 100 * slowdown_of(walk, board));
    }
    hpu_answer_warn(answer, "no-iid", report->nameless,
                    "IOps that have no iid, and so are matched with no other board's: %" PRIu64,
                    report->nameless);
    hpu_answer_warn(answer, "lone-iop", report->lone,
                    "IOps that notify or wait, and whose iid no other board has: %" PRIu64,
                    report->lone);
    hpu_answer_warn(answer, "unexplained-wait", walk->alignment.unexplained,
                    "IOps with a wait that no NOTIFY can have ended: %" PRIu64
                    "; a board is left out, a time of day is wrong, or --link-delay is too short",
                    walk->alignment.unexplained);
    hpu_answer_warn(answer, "counter-reset", walk->alignment.resets,
                    "a board's counter steps back, so the boards have no one timeline; select what "
                    "comes before or after");
    hpu_answer_warn(
        answer, "offset-jumped", walk->alignment.jumps,
        "IOps that contradict the offsets before them, and are aligned afresh: %" PRIu64,
        walk->alignment.jumps);
}

static void add_totals(const struct report *report)
{
    const struct hpu_total totals[] = {
        {{"iops", HPU_TYPE_INTEGER}, hpu_uint(report->iops)},
        {{"unmatched", HPU_TYPE_INTEGER}, hpu_uint(report->nameless + report->lone)},
        {{"balance", HPU_TYPE_SHARE}, hpu_ratio(report->pbs, report->even_pbs)},
        {{"slowest", HPU_TYPE_TEXT}, name_cell(report, slowest_of(report->walk))},
        {{"reference", HPU_TYPE_TEXT}, name_cell(report, report->walk->alignment.reference)},
        {{"max_uncertainty", HPU_TYPE_CYCLES},
         hpu_uint(report->uncertainty ? report->uncertainty : HPU_NONE)},
    };

    for (size_t i = 0; i < HPU_COUNT(totals); i++)
        hpu_answer_total(&report->query->answer, totals[i].column.name, totals[i].column.type,
                         totals[i].value);
}

static const struct hpu_column board_columns[] = {
    {"stream", HPU_TYPE_TEXT},     {"iops", HPU_TYPE_INTEGER},   {"pbs", HPU_TYPE_INTEGER},
    {"pbs_share", HPU_TYPE_SHARE}, {"waiting", HPU_TYPE_CYCLES}, {"awaited", HPU_TYPE_CYCLES},
    {"last", HPU_TYPE_INTEGER},    {"slowdown", HPU_TYPE_SHARE},
};

static void add_boards(struct report *report)
{
    uint64_t pbs = 0;

    for (int index = 0; index < report->walk->count; index++)
        pbs += report->boards[index].pbs;
    for (int index = 0; index < report->walk->count; index++) {
        const struct board *board = &report->boards[index];

        ROW(report, name_cell(report, index), hpu_uint(board->iops), hpu_uint(board->pbs),
            hpu_ratio(board->pbs, pbs), hpu_sum_cell(&board->waiting), hpu_uint(board->awaited),
            hpu_uint(board->last), hpu_real(slowdown_of(report->walk, index)));
    }
}

static const struct hpu_column offset_columns[] = {
    {"stream", HPU_TYPE_TEXT},   {"iop", HPU_TYPE_INTEGER},        {"iops", HPU_TYPE_INTEGER},
    {"offset", HPU_TYPE_CYCLES}, {"uncertainty", HPU_TYPE_CYCLES},
};

static void end_run(struct report *report, int board)
{
    struct run *run = &report->boards[board].run;

    if (run->count > 0)
        ROW(report, name_cell(report, board), hpu_uint(run->first), hpu_uint(run->count),
            common_cell(&run->placing, 0), hpu_uint(run->placing.uncertainty));
    run->count = 0;
}

static bool add_offsets(void *context, const struct hpu_joint_iop *iop)
{
    struct report *report = context;

    HPU_EACH_SHARE (board, iop) {
        const struct hpu_placing *placing = &iop->placings[board];
        struct run *run = &report->boards[board].run;

        if (placing->offset != run->placing.offset ||
            (placing->uncertainty == HPU_NONE) != (run->placing.uncertainty == HPU_NONE))
            end_run(report, board);
        if (run->count++ == 0)
            *run = (struct run){iop->shares[board]->number, 1, *placing};
        run->placing.uncertainty = HPU_MAX(run->placing.uncertainty, placing->uncertainty);
    }
    return !hpu_answer_is_full(&report->query->answer);
}

static const struct hpu_column wait_columns[] = {
    {"iid", HPU_TYPE_INTEGER},     {"stream", HPU_TYPE_TEXT},    {"iop", HPU_TYPE_INTEGER},
    {"start", HPU_TYPE_CYCLES},    {"stalled", HPU_TYPE_CYCLES}, {"waiting", HPU_TYPE_CYCLES},
    {"from", HPU_TYPE_TEXT},       {"flag", HPU_TYPE_INTEGER},   {"notified", HPU_TYPE_CYCLES},
    {"released", HPU_TYPE_CYCLES}, {"reltime", HPU_TYPE_CYCLES},
};

static void add_wait(struct report *report, const struct hpu_joint_iop *iop, int board,
                     const struct hpu_stall *stall)
{
    const struct hpu_share *share = iop->shares[board];
    struct hpu_value notified = hpu_null();

    if (stall->notice != HPU_UNTOLD)
        notified = common_cell(&iop->placings[stall->from],
                               iop->shares[stall->from]->notices[stall->notice].time);
    ROW(report, iid_cell(share), name_cell(report, board), hpu_uint(share->number),
        common_cell(&iop->placings[board], stall->since), hpu_uint(stall->resumed - stall->since),
        hpu_uint(stall->waiting), hpu_cluster_from_cell(report->query, stall),
        hpu_cluster_flag_cell(iop, stall), notified,
        common_cell(&iop->placings[board], stall->issued),
        hpu_elapsed_cell(share->start, stall->resumed));
}

static bool add_waits(void *context, const struct hpu_joint_iop *iop)
{
    struct report *report = context;

    HPU_EACH_SHARE (board, iop)
        for (size_t i = 0; i < iop->shares[board]->stall_count; i++)
            if (hpu_stall_is_a_wait(&iop->shares[board]->stalls[i],
                                    report->walk->alignment.link_delay))
                add_wait(report, iop, board, &iop->shares[board]->stalls[i]);
    return !hpu_answer_is_full(&report->query->answer);
}

static const struct hpu_column notice_columns[] = {
    {"iid", HPU_TYPE_INTEGER},  {"stream", HPU_TYPE_TEXT},     {"iop", HPU_TYPE_INTEGER},
    {"flag", HPU_TYPE_INTEGER}, {"notified", HPU_TYPE_CYCLES}, {"reltime", HPU_TYPE_CYCLES},
};

static bool add_notices(void *context, const struct hpu_joint_iop *iop)
{
    struct report *report = context;

    HPU_EACH_SHARE (board, iop) {
        const struct hpu_share *share = iop->shares[board];

        for (size_t i = 0; i < share->notice_count; i++)
            ROW(report, iid_cell(share), name_cell(report, board), hpu_uint(share->number),
                hpu_uint(share->notices[i].flag),
                common_cell(&iop->placings[board], share->notices[i].time),
                hpu_elapsed_cell(share->start, share->notices[i].time));
    }
    return !hpu_answer_is_full(&report->query->answer);
}

/* Returns whether its rows are asked for. */
static bool begin(struct report *report, const char *name, const char *title,
                  const struct hpu_column *columns, size_t count)
{
    const char *section = report->query->request->section;

    hpu_answer_section(&report->query->answer, &report->clock, name, title, columns, count);
    return report->listing = !section || strcmp(section, name) == 0;
}

#define BEGIN(report, name, title, columns) begin(report, name, title, columns, HPU_COUNT(columns))

static int add_tables(struct report *report, struct hpu_error *err)
{
    struct hpu_cluster_walk *walk = report->walk;

    BEGIN(report, "cluster", NULL, iop_columns);
    if (hpu_cluster_walk_run(walk, add_iop, report, err) < 0)
        return -1;
    add_totals(report);
    warn(report);
    BEGIN(report, "boards", "Each board", board_columns);
    add_boards(report);
    if (BEGIN(report, "offsets", "What turns each board's counter into the common clock",
              offset_columns) &&
        hpu_cluster_walk_run(walk, add_offsets, report, err) < 0)
        return -1;
    for (int board = 0; board < walk->count; board++)
        end_run(report, board);
    if (BEGIN(report, "waits", "Waits for other boards", wait_columns) &&
        hpu_cluster_walk_run(walk, add_waits, report, err) < 0)
        return -1;
    if (report->query->request->details && BEGIN(report, "notices", "Every NOTIFY", notice_columns))
        return hpu_cluster_walk_run(walk, add_notices, report, err);
    return 0;
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    struct report report = {.query = query, .clock = query->views[0]};

    if (query->view_count < 2)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "cluster needs the streams or files of two or more boards");
    if (!(report.walk = hpu_cluster_walk_new(query, false, err)))
        return -1;
    report.clock.name = "";

    const int result = add_tables(&report, err);
    hpu_cluster_walk_free(report.walk);
    return result;
}

const struct hpu_command hpu_cluster_command = {hpu_query_always, run};
