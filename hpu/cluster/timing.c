/* One IOp of a cluster, timed on the model. */
#include "hpu/cluster/cluster.h"

#define PBS_ELEMENT 2 /* As BatchStart numbers them. */

struct tally {
    uint64_t in_pool;
    uint64_t next_query; /* After the pool last became empty. */
};

static bool is_sync_issue(const struct hpu_event *event)
{
    return event->kind == HPU_ISSUE && hpu_insn_unit(event->word) == HPU_UNIT_SYNC;
}

static void count_event(struct hpu_board_timing *board, struct tally *tally,
                        const struct hpu_cluster_event *next, uint64_t query_cycles)
{
    const struct hpu_event *event = &next->event;

    board->batches += event->kind == HPU_BATCH_START && event->word >> 16 == PBS_ELEMENT;
    board->timeouts += event->kind == HPU_TIMEOUT;
    if (event->kind == HPU_REFILL && tally->in_pool++ == 0)
        board->waiting += next->time - tally->next_query;
    if (event->kind == HPU_RETIRE || is_sync_issue(event)) {
        tally->in_pool--;
        tally->next_query = next->time + query_cycles;
        board->end = next->time;
    }
}

int hpu_cluster_time(const struct hpu_cluster_config *config,
                     const struct hpu_cluster_program *program, struct hpu_cluster_timing *timing,
                     struct hpu_error *err)
{
    struct hpu_cluster_config alone = *config;
    struct tally tallies[HPU_BOARD_LIMIT] = {0};
    struct hpu_cluster_event next;
    uint64_t syncs = 0, sum = 0;

    alone.run.iops = 1;
    alone.run.ground_truth = true;
    alone.skew = 0;
    *timing = (struct hpu_cluster_timing){0};

    struct hpu_cluster *cluster = hpu_cluster_new(&alone, program, 1, NULL, err);
    if (!cluster)
        return -1;
    while (hpu_cluster_next(cluster, &next)) {
        count_event(&timing->boards[next.board], &tallies[next.board], &next,
                    config->machines[next.board].query_cycles);
        if (is_sync_issue(&next.event)) {
            timing->span = next.time;
            timing->last = next.board;
            sum += next.time;
            timing->mean_sync = (double)sum / (double)++syncs;
        }
    }
    hpu_cluster_free(cluster);
    return 0;
}
