/* A row for each stream, from its lifetime figures. */
#include "daemon/answer/warnings.h"
#include "daemon/spans/fold.h"

enum {
    NAME,
    STATE,
    EVENTS,
    INSTRUCTIONS,
    IOPS,
    UNMATCHED,
    LOST,
    PBS,
    BATCHES,
    TIMEOUTS,
    RECORD,
    CAPACITY,
    FREQ,
    AGE,
    STORED,
    UNRECORDED,
    RECORDING,
    BOARD,
    COLUMNS,
};

static const struct hpu_column columns[COLUMNS] = {
    {"name", HPU_TYPE_TEXT},
    {"state", HPU_TYPE_TEXT},
    {"events", HPU_TYPE_INTEGER},
    {"instructions", HPU_TYPE_INTEGER},
    {"iops", HPU_TYPE_INTEGER},
    {"unmatched", HPU_TYPE_INTEGER},
    {"lost", HPU_TYPE_INTEGER},
    {"pbs", HPU_TYPE_INTEGER},
    {"batches", HPU_TYPE_INTEGER},
    {"timeouts", HPU_TYPE_INTEGER},
    {"record", HPU_TYPE_TEXT},
    {"batch_capacity", HPU_TYPE_INTEGER},
    {"freq_mhz", HPU_TYPE_NUMBER},
    {"age", HPU_TYPE_NANOSECONDS},
    {"stored_bytes", HPU_TYPE_INTEGER},
    {"unrecorded", HPU_TYPE_INTEGER},
    {"recording", HPU_TYPE_BOOLEAN},
    {"board", HPU_TYPE_BOOLEAN},
};

static void fill_hpu_cells(struct hpu_value *cells, const struct hpu_analysis *analysis)
{
    struct hpu_stats room = {0};
    const struct hpu_stats *stats = hpu_lifetime_stats(analysis, 0, &room);
    uint64_t instructions = 0, pbs = 0, batches = 0, timeouts = 0;

    for (unsigned opcode = 0; opcode < HPU_OPCODES; opcode++) {
        instructions += stats->opcodes[opcode].count;
        pbs += hpu_opcode_units[opcode] == HPU_UNIT_PBS ? stats->opcodes[opcode].count : 0;
    }
    for (size_t i = 0; i < stats->size_count; i++) {
        batches += stats->sizes[i].latency.count;
        timeouts += stats->sizes[i].causes[HPU_CAUSE_TIMEOUT];
    }
    hpu_stats_fini(&room);
    cells[INSTRUCTIONS] = hpu_uint(instructions);
    cells[IOPS] = hpu_uint(hpu_analysis_iops(analysis));
    cells[UNMATCHED] = hpu_uint(hpu_unmatched(analysis));
    cells[PBS] = hpu_uint(pbs);
    cells[BATCHES] = hpu_uint(batches);
    cells[TIMEOUTS] = hpu_uint(timeouts);
    cells[CAPACITY] = hpu_uint(analysis->params.batch_capacity);
}

static void add_row(struct hpu_answer *answer, const struct hpu_view *view)
{
    const struct hpu_analysis *analysis = view->analysis;
    struct hpu_value cells[COLUMNS] = {
        [NAME] = hpu_string(view->name),
        [STATE] = hpu_string(view->state),
        [EVENTS] = hpu_uint(analysis->position),
        [LOST] = hpu_uint(analysis->lost),
        [RECORD] = hpu_string(hpu_record_name(analysis->record_type)),
        [FREQ] = analysis->params.freq_mhz > 0 ? hpu_real(analysis->params.freq_mhz) : hpu_null(),
        [AGE] = hpu_uint(view->age_ns),
        [STORED] = hpu_uint(view->stored_bytes),
        [UNRECORDED] = hpu_uint(view->unrecorded),
        [RECORDING] = hpu_bool(view->directory && !view->problem),
        [BOARD] = hpu_bool(analysis->ring != NULL),
    };

    if (analysis->record_type == HPU_RECORD_EVENT)
        fill_hpu_cells(cells, analysis);
    hpu_answer_row(answer, cells);
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const struct hpu_view *only = query->view_count == 1 ? query->views : NULL;

    (void)err;
    hpu_answer_table(&query->answer, only, columns, COLUMNS);
    for (size_t i = 0; i < query->view_count; i++)
        add_row(&query->answer, &query->views[i]);
    if (only && only->analysis->record_type != HPU_RECORD_EVENT) {
        const size_t ranks = ((const struct hpu_span_fold *)only->analysis->fold)->ranks.count - 1;

        if (ranks > 0)
            hpu_answer_total(&query->answer, "ranks", HPU_TYPE_INTEGER, hpu_uint(ranks));
    }
    if (only)
        hpu_warn_of_lifetime(&query->answer, only);
    return 0;
}

const struct hpu_command hpu_streams_command = {NULL, run};
