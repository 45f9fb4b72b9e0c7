/* A row for each instruction, as it passes one stage. */
#include "daemon/query/cells.h"
#include "daemon/query/replay.h"

static const struct hpu_column columns[] = {
    {"timestamp", HPU_TYPE_CYCLES}, {"latency", HPU_TYPE_CYCLES}, {"delta", HPU_TYPE_CYCLES},
    {"reltime", HPU_TYPE_CYCLES},   {"opcode", HPU_TYPE_TEXT},    {"args", HPU_TYPE_TEXT},
    {"iop", HPU_TYPE_INTEGER},      {"unit", HPU_TYPE_TEXT},
};

struct listing {
    struct hpu_answer *answer;
    enum hpu_event_kind stage;
};

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    const struct listing *listing = context;
    enum hpu_unit unit = hpu_insn_unit(event->word);
    bool named = hpu_event_is_named(event), retires = event->kind == HPU_RETIRE;
    char args[HPU_INSN_TEXT_SIZE];

    if (event->kind != listing->stage || (retires && unit == HPU_UNIT_SYNC))
        return;
    hpu_answer_row(listing->answer,
                   (struct hpu_value[]){
                       hpu_uint(event->time),
                       retires && flight ? hpu_uint(event->time - flight->issued) : hpu_null(),
                       iop ? hpu_elapsed_cell(iop->latest[event->kind], event->time) : hpu_null(),
                       hpu_reltime_cell(iop, event->time),
                       hpu_string(named ? hpu_opcode_name(hpu_insn_opcode(event->word)) : NULL),
                       hpu_string(named ? hpu_insn_args(event->word, event->flags, args) : NULL),
                       hpu_iop_cell(iop),
                       hpu_string(named ? hpu_unit_name(unit) : NULL),
                   });
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    static const char *const names[] = {"retire", "issue", "refill", NULL};
    static const enum hpu_event_kind stages[] = {HPU_RETIRE, HPU_ISSUE, HPU_REFILL};
    int stage = hpu_query_choice("--stage", query->request->stage, names, err);

    if (stage < 0)
        return -1;

    struct listing listing = {&query->answer, stages[stage]};
    hpu_answer_table(&query->answer, query->views, columns, HPU_COUNT(columns));
    return hpu_replay_list(query, &(struct hpu_observer){&listing, on_event}, true, err);
}

const struct hpu_command hpu_instructions_command = {"instructions", HPU_ONE_STREAM,
                                                     HPU_EVENTS_ONLY, hpu_query_always, run};
