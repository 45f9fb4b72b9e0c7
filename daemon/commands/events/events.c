/* Every event, as it was logged. */
#include <stdio.h>

#include "daemon/answer/cells.h"
#include "daemon/replay/replay.h"

static const struct hpu_column columns[] = {
    {"timestamp", HPU_TYPE_CYCLES}, {"reltime", HPU_TYPE_CYCLES}, {"event", HPU_TYPE_TEXT},
    {"insn", HPU_TYPE_TEXT},        {"iop", HPU_TYPE_INTEGER},    {"pool", HPU_TYPE_INTEGER},
    {"word", HPU_TYPE_INTEGER},
};

#define DETAIL_COLUMNS 2 /* The last. */

enum { EVENT = 2, INSN };

static const char *spell_event(uint32_t kind, char out[HPU_SPELLING_SIZE])
{
    (void)out;
    return hpu_event_name(kind);
}

static const char *spell_insn(uint32_t word, char out[HPU_SPELLING_SIZE])
{
    return hpu_insn_text(word, 0, out);
}

static struct hpu_value insn_cell(const struct hpu_event *event, char text[HPU_INSN_TEXT_SIZE])
{
    static const char *const elements[] = {"LD/ST", "ALU", "PBS", "UNKNOWN"};

    if (hpu_event_is_named(event))
        return hpu_word_is_enough(event)
                   ? hpu_uint(event->word)
                   : hpu_string(hpu_insn_text(event->word, event->flags, text));
    if (event->kind == HPU_BATCH_START)
        snprintf(text, HPU_INSN_TEXT_SIZE, "%s x%u", elements[HPU_MIN(event->word >> 16, 3)],
                 event->word & 0xffff);
    else if (event->kind == HPU_REQ_TIMEOUT)
        snprintf(text, HPU_INSN_TEXT_SIZE, "in %u cycles", event->word);
    else
        return hpu_null();
    return hpu_string(text);
}

/* How many instructions the pool holds after the event. A simulator's timer has no say in it. */
static struct hpu_value pool_cell(const struct hpu_machine *machine, const struct hpu_event *event)
{
    return event->kind > HPU_RETIRE ? hpu_null() : hpu_int(HPU_MAX(machine->pool, 0));
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    const struct hpu_replay *replay = context;
    struct hpu_answer *answer = &replay->scan.query->answer;
    char text[HPU_INSN_TEXT_SIZE];

    (void)flight;
    if (hpu_answer_is_full(answer))
        return;

    struct hpu_value cells[] = {
        hpu_uint(event->time),
        hpu_reltime_cell(iop, event->time),
        hpu_uint(event->kind),
        hpu_answer_wants(answer, INSN) ? insn_cell(event, text) : hpu_null(),
        hpu_iop_cell(iop),
        pool_cell(replay->machine, event),
        hpu_event_is_named(event) ? hpu_uint(event->word) : hpu_null(),
    };

    hpu_answer_row(answer,
                   hpu_retime_row(cells, columns, HPU_COUNT(cells), hpu_replay_ratio(replay)));
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    const size_t count = HPU_COUNT(columns) - (query->request->details ? 0 : DETAIL_COLUMNS);
    struct hpu_replay replay;

    hpu_answer_table(&query->answer, query->views, columns, count);
    hpu_answer_spell(&query->answer, EVENT, spell_event);
    hpu_answer_spell(&query->answer, INSN, spell_insn);
    hpu_replay_init(&replay, query, query->views);
    replay.selected = (struct hpu_observer){.context = &replay, .event = on_event};
    replay.only_near = true;
    replay.scan.piece = hpu_replay_stop_when_full;

    const int result = hpu_replay_run(&replay, err);
    hpu_replay_fini(&replay);
    return result;
}

const struct hpu_command hpu_events_command = {hpu_query_always, run};
