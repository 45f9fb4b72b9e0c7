#include "daemon/commands/cluster/walk.h"

#include "daemon/replay/replay.h"

/* A board's log holds at most so much, and all of them a small part of the queries' memory. */
#define LOG_BYTES (6 * HPU_MIB)
#define PART_OF_MEMORY 8
/* A first look at the start ties the IOps that come before any wait, and finds the reference. */
#define SURVEY_LEAST 32
#define SURVEY_MOST 1024

struct reading {
    struct hpu_replay replay; /* First, since the scan's callback gets only this. */
    struct hpu_board_log *log;
    struct hpu_walk_board *board;
    size_t most_bytes;
};

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct reading *reading = context;

    (void)flight;
    hpu_board_log_event(reading->log, reading->replay.machine, event, iop);
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    struct reading *reading = context;

    hpu_board_log_iop(reading->log, reading->replay.machine, iop,
                      hpu_replay_selects_iop(&reading->replay, iop));
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct hpu_walk_board *board = context;

    (void)iop;
    if (batch->size < HPU_WALK_BATCH_SIZES && batch->start != HPU_NONE) {
        board->batches[batch->size].count++;
        board->batches[batch->size].service += (double)hpu_batch_service(batch);
    }
}

static void stop_when_full(void *context, const struct hpu_piece *piece)
{
    struct reading *reading = context;

    (void)piece;
    reading->replay.scan.stop =
        reading->log->bytes >= reading->most_bytes && reading->log->ready > 2 * HPU_MATCHING_REACH;
}

static int warn_of_all(struct hpu_query *query, const struct hpu_view *view, struct hpu_error *err)
{
    struct hpu_replay replay;

    hpu_replay_init(&replay, query, view);

    const int result = hpu_replay_run(&replay, err);
    hpu_replay_fini(&replay);
    return result;
}

static int read_more(struct hpu_cluster_walk *walk, int index, struct hpu_error *err)
{
    const struct hpu_view *view = &walk->query->views[index];
    struct hpu_answer *answer = &walk->query->answer;
    const size_t warned = answer->warning_count, warned_size = answer->warnings.size;
    struct reading reading = {.log = &walk->logs[index],
                              .board = &walk->boards[index],
                              .most_bytes =
                                  HPU_MIN(LOG_BYTES, walk->query->daemon.query_memory /
                                                         PART_OF_MEMORY / (size_t)walk->count)};
    struct hpu_scan *scan = &reading.replay.scan;

    reading.board->trimmed |= reading.log->head > 0;
    hpu_board_log_trim(reading.log);
    hpu_replay_init(&reading.replay, walk->query, view);
    reading.replay.all =
        (struct hpu_observer){.context = &reading, .event = on_event, .iop = on_iop};
    reading.replay.selected = (struct hpu_observer){.context = reading.board, .batch = on_batch};
    scan->piece = stop_when_full;
    scan->quiet = walk->quiet || reading.board->read;
    if (reading.log->next_number > scan->range.first_iop)
        scan->range.first_iop = reading.log->next_number - 1;
    answer->subject = view->name;

    int result = hpu_replay_run(&reading.replay, err);
    if (result == 0 && scan->stop && !scan->quiet) {
        answer->warning_count = warned; /* They were about a part. */
        answer->warnings.size = warned_size;
        result = warn_of_all(walk->query, view, err);
    }
    answer->subject = NULL;
    reading.board->read = true;
    if ((reading.board->read_all = !scan->stop))
        hpu_board_log_end(reading.log);
    hpu_replay_fini(&reading.replay);
    return result;
}

static void rewind_board(struct hpu_board_log *log, struct hpu_walk_board *board)
{
    log->head = 0;
    if (board->trimmed) {
        hpu_board_log_fini(log);
        *board = (struct hpu_walk_board){.read = true};
    }
}

/* Whether the shares stay where they are until the walk is freed. */
static bool holds_all(const struct hpu_cluster_walk *walk)
{
    for (int board = 0; board < walk->count; board++)
        if (!walk->boards[board].read_all || walk->boards[board].trimmed)
            return false;
    return true;
}

static int visit_again(struct hpu_cluster_walk *walk, hpu_cluster_visit *visit, void *context,
                       struct hpu_error *err)
{
    const struct hpu_joint_iop *iops = (const struct hpu_joint_iop *)walk->placed.data;

    for (size_t i = 0; i < walk->placed.size / sizeof *iops && visit(context, &iops[i]); i++)
        continue;
    return hpu_answer_check(&walk->query->answer, err);
}

int hpu_cluster_walk_run(struct hpu_cluster_walk *walk, hpu_cluster_visit *visit, void *context,
                         struct hpu_error *err)
{
    struct hpu_matching matching = {0};
    struct hpu_joint_iop iop;

    if (walk->all_placed)
        return visit_again(walk, visit, context, err);
    walk->alignment = walk->surveyed;
    walk->placed.size = 0;
    for (int board = 0; board < walk->count; board++)
        rewind_board(&walk->logs[board], &walk->boards[board]);
    do {
        for (int board = 0; board < walk->count; board++)
            while (!walk->boards[board].read_all &&
                   !hpu_board_log_at(&walk->logs[board], HPU_MATCHING_REACH))
                if (read_more(walk, board, err) < 0)
                    return -1;
        if (hpu_answer_check(&walk->query->answer, err) < 0)
            return -1;
        if (!hpu_matching_next(&matching, walk->logs, walk->count, &walk->alignment, &iop)) {
            walk->all_placed = holds_all(walk);
            return 0;
        }
        hpu_alignment_place(&walk->alignment, &iop);
        if (holds_all(walk))
            hpu_buf_append(&walk->placed, &iop, sizeof iop);
    } while (visit(context, &iop));
    return 0;
}

struct survey {
    const struct hpu_cluster_walk *walk;
    size_t count;
};

static bool is_unsettled(void *context, const struct hpu_joint_iop *iop)
{
    struct survey *survey = context;
    const bool tied = hpu_alignment_ties(&survey->walk->alignment, 0) == survey->walk->count;

    (void)iop;
    return ++survey->count < (tied ? SURVEY_LEAST : SURVEY_MOST);
}

static double clock_mhz(const struct hpu_query *query, size_t board)
{
    const double asked = query->request->params.freq_mhz;

    return asked > 0 ? asked : query->views[board].analysis->params.freq_mhz;
}

static int check_boards(const struct hpu_query *query, struct hpu_error *err)
{
    if (query->view_count > HPU_BOARD_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "a cluster has at most %d boards, not %zu",
                           HPU_BOARD_LIMIT, query->view_count);
    for (size_t i = 0; i < query->view_count; i++) {
        const struct hpu_view *view = &query->views[i];

        if (view->analysis->record_type != HPU_RECORD_EVENT)
            return hpu_fail(err, "stream %s holds spans, so it is not a board", view->name);
        if (clock_mhz(query, i) != clock_mhz(query, 0))
            return hpu_fail(err,
                            "the clocks of %s and %s differ, and a cluster's boards must share a "
                            "frequency; give --freq-mhz if they do",
                            query->views->name, view->name);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(query->views[earlier].name, view->name) == 0)
                return hpu_fail_as(err, HPU_FAULT_USAGE, "stream %s is named twice", view->name);
    }
    return 0;
}

struct hpu_cluster_walk *hpu_cluster_walk_new(struct hpu_query *query, bool quiet,
                                              struct hpu_error *err)
{
    if (check_boards(query, err) < 0)
        return NULL;

    struct hpu_cluster_walk *walk = hpu_alloc(1, sizeof *walk);
    walk->query = query;
    walk->count = (int)query->view_count;
    walk->quiet = quiet;
    hpu_alignment_init(&walk->surveyed);
    walk->surveyed.freq_mhz = clock_mhz(query, 0);
    walk->surveyed.start_skew = query->request->start_skew;
    if (query->request->link_delay != HPU_NONE)
        walk->surveyed.link_delay = query->request->link_delay;
    if (hpu_cluster_walk_run(walk, is_unsettled, &(struct survey){.walk = walk}, err) < 0) {
        hpu_cluster_walk_free(walk);
        return NULL;
    }
    walk->all_placed = false;
    walk->surveyed = walk->alignment;
    hpu_alignment_rewind(&walk->surveyed);
    return walk;
}

void hpu_cluster_walk_free(struct hpu_cluster_walk *walk)
{
    for (int board = 0; walk && board < walk->count; board++)
        hpu_board_log_fini(&walk->logs[board]);
    if (walk)
        hpu_buf_fini(&walk->placed);
    hpu_free(walk);
}

struct hpu_value hpu_cluster_from_cell(const struct hpu_query *query, const struct hpu_stall *stall)
{
    return hpu_string(stall->from == HPU_UNTOLD ? NULL : query->views[stall->from].name);
}

struct hpu_value hpu_cluster_flag_cell(const struct hpu_joint_iop *iop,
                                       const struct hpu_stall *stall)
{
    return stall->notice == HPU_UNTOLD
               ? hpu_null()
               : hpu_uint(iop->shares[stall->from]->notices[stall->notice].flag);
}
