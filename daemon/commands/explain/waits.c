#include "daemon/commands/explain/waits.h"

#include "daemon/answer/cells.h"
#include "daemon/commands/cluster/walk.h"

static const struct hpu_column columns[] = {
    {"reltime", HPU_TYPE_CYCLES}, {"stalled", HPU_TYPE_CYCLES}, {"waiting", HPU_TYPE_CYCLES},
    {"share", HPU_TYPE_SHARE},    {"from", HPU_TYPE_TEXT},      {"flag", HPU_TYPE_INTEGER},
};

struct sought {
    const struct hpu_cluster_walk *walk;
    int board;
    uint64_t number;
};

int hpu_explain_pick_board(struct hpu_query *query, struct hpu_error *err)
{
    const char *name = query->request->board;

    for (size_t i = 0; name && i < query->view_count; i++) {
        if (strcmp(query->views[i].name, name) == 0) {
            query->views += i;
            query->view_count = 1;
            return 0;
        }
    }
    return name ? hpu_fail_as(err, HPU_FAULT_USAGE,
                              "--board: '%s' is not among the streams, of which the first is %s",
                              name, query->views->name)
                : 0;
}

static bool add_waits(void *context, const struct hpu_joint_iop *iop)
{
    const struct sought *sought = context;
    const struct hpu_share *share = iop->shares[sought->board];
    struct hpu_query *query = sought->walk->query;

    if (!share || share->number != sought->number)
        return true;
    for (size_t i = 0; i < share->stall_count; i++) {
        const struct hpu_stall *stall = &share->stalls[i];

        if (hpu_stall_is_a_wait(stall, sought->walk->alignment.link_delay))
            hpu_answer_row(&query->answer,
                           (struct hpu_value[]){
                               hpu_elapsed_cell(share->start, stall->resumed),
                               hpu_uint(stall->resumed - stall->since), hpu_uint(stall->waiting),
                               hpu_ratio(stall->waiting,
                                         share->end == HPU_NONE ? 0 : share->end - share->start),
                               hpu_cluster_from_cell(query, stall),
                               hpu_cluster_flag_cell(iop, stall)});
    }
    hpu_answer_total(&query->answer, "waiting", HPU_TYPE_CYCLES, hpu_uint(share->waiting));
    return false;
}

int hpu_explain_waits(struct hpu_query *query, const struct hpu_view *boards, size_t count,
                      uint64_t number, struct hpu_error *err)
{
    const struct hpu_request *asked = query->request;
    const struct hpu_view *own = query->views;
    struct hpu_request *request = hpu_alloc(1, sizeof *request);

    /* The others number and time their IOps differently, so the range says nothing of them. */
    hpu_request_init(request, asked->command);
    request->params = asked->params;
    request->link_delay = asked->link_delay;
    request->start_skew = asked->start_skew;
    request->iop = count == 1 ? number : HPU_NONE;
    hpu_answer_section(&query->answer, own, "waits", "Waits for other boards", columns,
                       HPU_COUNT(columns));
    query->request = request;
    query->views = boards;
    query->view_count = count;

    struct hpu_cluster_walk *walk = hpu_cluster_walk_new(query, true, err);
    struct sought sought = {walk, (int)(own - boards), number};
    const int result = walk ? hpu_cluster_walk_run(walk, add_waits, &sought, err) : -1;

    hpu_cluster_walk_free(walk);
    query->request = asked;
    hpu_free(request);
    return result;
}
