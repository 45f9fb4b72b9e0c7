/* A row for each instruction, as it passes one stage.
 *
 * Its waits are known only once it has retired and, for a PBS, its batch has closed. So rows stand
 * in a ring until the tracker is done with their instructions, and leave it in order. */
#include "daemon/answer/cells.h"
#include "daemon/explain/tracker.h"
#include "daemon/replay/replay.h"

/* Past this many rows, the oldest leaves with what is known of it. */
#define RING_ROWS ((size_t)1 << 16)

static const struct hpu_column columns[] = {
    {"timestamp", HPU_TYPE_CYCLES},     {"latency", HPU_TYPE_CYCLES},
    {"delta", HPU_TYPE_CYCLES},         {"reltime", HPU_TYPE_CYCLES},
    {"opcode", HPU_TYPE_TEXT},          {"args", HPU_TYPE_TEXT},
    {"iop", HPU_TYPE_INTEGER},          {"unit", HPU_TYPE_TEXT},
    {"issued", HPU_TYPE_CYCLES},        {"dependency_wait", HPU_TYPE_CYCLES},
    {"dispatch_wait", HPU_TYPE_CYCLES}, {"queue_wait", HPU_TYPE_CYCLES},
    {"service", HPU_TYPE_CYCLES},
};

enum { OPCODE = 4, ARGS, UNIT = 7, FIRST_WAIT = 9 };

struct row {
    struct hpu_event event;
    uint64_t iop, iop_start, previous;
    uint64_t issued, retired;
    struct hpu_waits waits;
    double ratio;
    bool final;
};

struct listing {
    struct hpu_replay replay;
    struct hpu_answer *answer;
    enum hpu_event_kind stage;
    struct hpu_tracker *tracker;
    struct hpu_life *life; /* Of the event in hand. */
    struct row *ring;
    uint64_t head, tail; /* A life's tag is its row's number plus 1. */
    uint64_t origin; /* The row in the first slot. An empty ring starts there, to stay in cache. */
};

static struct row *row_at(const struct listing *listing, uint64_t number)
{
    return &listing->ring[(number - listing->origin) % RING_ROWS];
}

static const char *spell_opcode(uint32_t opcode, char out[HPU_SPELLING_SIZE])
{
    (void)out;
    return hpu_opcode_name(opcode);
}

static const char *spell_args(uint32_t word, char out[HPU_SPELLING_SIZE])
{
    return hpu_insn_args(word, 0, out);
}

static const char *spell_unit(uint32_t unit, char out[HPU_SPELLING_SIZE])
{
    (void)out;
    return hpu_unit_name((enum hpu_unit)unit);
}

static void send_oldest(struct listing *listing)
{
    const struct row *row = row_at(listing, listing->head++);
    const struct hpu_event *event = &row->event;
    bool named = hpu_event_is_named(event);

    struct hpu_value cells[] = {
        hpu_uint(event->time),
        hpu_elapsed_cell(row->issued, row->retired),
        hpu_elapsed_cell(row->previous, event->time),
        hpu_elapsed_cell(row->iop_start, event->time),
        hpu_uint(named ? hpu_insn_opcode(event->word) : HPU_NONE),
        hpu_uint(named ? event->word : HPU_NONE),
        hpu_uint(row->iop),
        hpu_uint(named ? hpu_insn_unit(event->word) : HPU_NONE),
        hpu_uint(row->issued),
        hpu_uint(row->waits.dependencies),
        hpu_uint(row->waits.dispatch),
        hpu_uint(row->waits.queue),
        hpu_uint(row->waits.service),
    };
    char args[HPU_INSN_TEXT_SIZE];

    if (named && !hpu_word_is_enough(event))
        cells[ARGS] = hpu_string(hpu_insn_args(event->word, event->flags, args));
    hpu_answer_row(listing->answer, hpu_retime_row(cells, columns, HPU_COUNT(cells), row->ratio));
}

static void send_final(struct listing *listing)
{
    while (listing->head < listing->tail && row_at(listing, listing->head)->final)
        send_oldest(listing);
}

static void fill(struct row *row, const struct hpu_life *life)
{
    row->issued = life->issued;
    row->retired = life->retired;
    row->waits = hpu_life_waits(life);
}

static void on_life(void *context, const struct hpu_life *life)
{
    struct listing *listing = context;

    if (life->tag <= listing->head)
        return;

    struct row *row = row_at(listing, life->tag - 1);
    fill(row, life);
    row->final = true;
    send_final(listing);
}

static void on_selected(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                        const struct hpu_flight *flight)
{
    static const struct hpu_life unknown = {
        .entered = HPU_NONE, .issued = HPU_NONE, .retired = HPU_NONE, .begun = HPU_NONE};
    struct listing *listing = context;
    struct hpu_life *life = listing->life;

    if (event->kind != listing->stage ||
        (event->kind == HPU_RETIRE && hpu_insn_unit(event->word) == HPU_UNIT_SYNC))
        return;
    if (listing->tail - listing->head == RING_ROWS)
        send_oldest(listing);
    if (listing->head == listing->tail)
        listing->origin = listing->head;

    struct row *row = row_at(listing, listing->tail++);
    row->event = *event;
    row->iop = iop ? iop->number : HPU_NONE;
    row->iop_start = iop ? iop->start : HPU_NONE;
    row->previous = iop ? iop->latest[event->kind] : HPU_NONE;
    row->ratio = hpu_replay_ratio(&listing->replay);
    row->final = !life;
    fill(row, life ? life : &unknown);
    if (life) {
        life->tag = listing->tail;
    } else if (event->kind == HPU_RETIRE && flight) {
        row->issued = flight->issued;
        row->retired = event->time;
    }
    send_final(listing);
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct listing *listing = context;

    listing->life = hpu_tracker_event(listing->tracker, event, iop, flight);
}

static void on_batch(void *listing, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    (void)iop;
    hpu_tracker_batch(((struct listing *)listing)->tracker, batch);
}

static void on_iop(void *listing, const struct hpu_iop *iop)
{
    hpu_tracker_iop(((struct listing *)listing)->tracker, iop);
}

static void on_dropped(void *listing, const struct hpu_flight *flight, const struct hpu_iop *iop)
{
    (void)iop;
    hpu_tracker_dropped(((struct listing *)listing)->tracker, flight);
}

static bool wants_more(void *context)
{
    const struct listing *listing = context;

    return listing->head < listing->tail;
}

/* Following each instruction is most of the work, and a Retire needs it only for the waits. */
static bool needs_tracker(const struct listing *listing)
{
    bool needed = listing->stage != HPU_RETIRE;

    for (size_t column = FIRST_WAIT; column < HPU_COUNT(columns); column++)
        needed |= hpu_answer_wants(listing->answer, column);
    return needed;
}

static int run(struct hpu_query *query, struct hpu_error *err)
{
    static const char *const names[] = {"retire", "issue", "refill", NULL};
    static const enum hpu_event_kind stages[] = {HPU_RETIRE, HPU_ISSUE, HPU_REFILL};
    int stage = hpu_query_choice("--stage", query->request->stage, names, err);

    if (stage < 0)
        return -1;

    struct listing listing = {.answer = &query->answer, .stage = stages[stage]};
    struct hpu_replay *replay = &listing.replay;
    listing.tracker = hpu_tracker_new(on_life, &listing);
    listing.ring = hpu_alloc(RING_ROWS, sizeof *listing.ring);
    hpu_answer_table(&query->answer, query->views, columns, HPU_COUNT(columns));
    hpu_answer_spell(&query->answer, OPCODE, spell_opcode);
    hpu_answer_spell(&query->answer, ARGS, spell_args);
    hpu_answer_spell(&query->answer, UNIT, spell_unit);
    hpu_replay_init(replay, query, query->views);
    replay->all = (struct hpu_observer){.context = &listing};
    if (needs_tracker(&listing))
        replay->all = (struct hpu_observer){.context = &listing,
                                            .event = on_event,
                                            .batch = on_batch,
                                            .iop = on_iop,
                                            .dropped = on_dropped};
    replay->selected = (struct hpu_observer){.context = &listing, .event = on_selected};
    replay->wants_more = wants_more;
    replay->only_near = true;
    replay->scan.piece = hpu_replay_stop_when_full;

    int result = hpu_replay_run(replay, err);
    hpu_tracker_flush(listing.tracker);
    hpu_tracker_free(listing.tracker);
    hpu_replay_fini(replay);
    hpu_free(listing.ring);
    return result;
}

const struct hpu_command hpu_instructions_command = {hpu_query_always, run};
