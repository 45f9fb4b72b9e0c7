/* What the HPU is working on, or stuck on: each unit's instructions, oldest first. */
#include "daemon/answer/cells.h"
#include "daemon/answer/warnings.h"

static const struct hpu_column columns[] = {
    {"unit", HPU_TYPE_TEXT},  {"insn", HPU_TYPE_TEXT},   {"stage", HPU_TYPE_TEXT},
    {"age", HPU_TYPE_CYCLES}, {"iop", HPU_TYPE_INTEGER}, {"label", HPU_TYPE_TEXT},
};

static void add_row(struct hpu_answer *answer, const struct hpu_machine *machine,
                    const struct hpu_flight *flight)
{
    const struct hpu_iop *iop = &machine->iops[flight->slot];
    char text[HPU_INSN_TEXT_SIZE];

    hpu_answer_row(answer,
                   (struct hpu_value[]){
                       hpu_string(hpu_unit_name(hpu_insn_unit(flight->word))),
                       hpu_string(hpu_insn_text(flight->word, 0, text)),
                       hpu_string(flight->unlocked == HPU_NONE ? "issued" : "read-unlocked"),
                       hpu_elapsed_cell(flight->issued, machine->time),
                       hpu_iop_cell(iop),
                       hpu_string(*iop->label ? iop->label : NULL),
                   });
}

/* Such a SYNC stays in the pool for good. */
static void add_lost_syncs(struct hpu_answer *answer, const struct hpu_machine *machine)
{
    HPU_EACH_SLOT (slot, machine) {
        const struct hpu_iop *iop = &machine->iops[slot];

        if (iop->sync_lost && iop->end == HPU_NONE)
            hpu_answer_row(answer, (struct hpu_value[]){
                                       hpu_string(hpu_unit_name(HPU_UNIT_SYNC)),
                                       hpu_string("SYNC"),
                                       hpu_string("sync-collision"),
                                       hpu_null(),
                                       hpu_iop_cell(iop),
                                       hpu_string(*iop->label ? iop->label : NULL),
                                   });
    }
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_view *view = query->views;
    const struct hpu_machine *machine = hpu_analysis_machine(view->analysis);
    struct hpu_answer *answer = &query->answer;
    int64_t in_flight = (int64_t)hpu_machine_in_flight(machine);

    (void)err;
    hpu_answer_table(answer, view, columns, HPU_COUNT(columns));
    for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++)
        for (uint32_t i = 0; i < hpu_queue_length(&machine->queues[unit]); i++)
            add_row(answer, machine, hpu_queue_at(&machine->queues[unit], i));
    add_lost_syncs(answer, machine);
    hpu_answer_total(answer, "issued", HPU_TYPE_INTEGER, hpu_int(in_flight));
    hpu_answer_total(answer, "waiting", HPU_TYPE_INTEGER,
                     hpu_int(HPU_MAX(machine->pool - in_flight, 0)));
    hpu_answer_total(answer, "state", HPU_TYPE_TEXT, hpu_string(view->state));
    hpu_answer_total(answer, "silent_for", HPU_TYPE_NANOSECONDS, hpu_uint(view->age_ns));
    hpu_warn_of_lifetime(answer, view);
    return 0;
}

const struct hpu_command hpu_inflight_command = {NULL, run};
