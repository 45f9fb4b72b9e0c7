#include "daemon/explain/window.h"

bool hpu_window_is_open(const struct hpu_window *window)
{
    return window->begun && !window->settled && !window->too_large;
}

bool hpu_window_is_whole(const struct hpu_window *window)
{
    return window->ended && hpu_iop_complete(&window->iop) && window->iop.first_retire != HPU_NONE;
}

const struct hpu_life *hpu_window_life(const struct hpu_window *window, uint64_t id)
{
    uint64_t at = id - window->first_id;

    return at < window->life_count && window->lives[at].id ? &window->lives[at] : NULL;
}

bool hpu_window_batch_is_in_span(const struct hpu_window *window,
                                 const struct hpu_window_batch *entry)
{
    const struct hpu_batch *batch = &entry->batch;

    return entry->iop == window->number || entry->own > 0 ||
           (batch->start != HPU_NONE &&
            hpu_iop_overlap(&window->iop, batch->ready, batch->first_retire) > 0);
}

static void add_member(struct hpu_window *window, const struct hpu_life *life)
{
    struct hpu_window_batch *batch = &window->batches[window->batch_count - 1];

    if (life->retired < batch->batch.first_retire || life->retired > batch->batch.last_retire)
        return;
    batch->own += life->iop == window->number;
    batch->least_id = HPU_MIN(batch->least_id, life->id);
    batch->highest_id = HPU_MAX(batch->highest_id, life->id);
}

static void keep_life(void *context, const struct hpu_life *life)
{
    struct hpu_window *window = context;
    uint64_t at = life->id - window->first_id;

    if (!hpu_window_is_open(window))
        return;
    if (at > HPU_INSTRUCTION_LIMIT) {
        window->too_large = true;
        return;
    }
    if (at >= window->life_count) {
        window->lives = hpu_grow(window->lives, &window->life_capacity, at + 1, sizeof *life);
        memset(window->lives + window->life_count, 0, (at - window->life_count) * sizeof *life);
        window->life_count = at + 1;
    }
    window->lives[at] = *life;
    if (hpu_insn_unit(life->word) == HPU_UNIT_PBS && window->batch_count > 0)
        add_member(window, life);
}

/* Whose an instruction is may change until its IOp ends. */
static void sort_out_own(struct hpu_window *window)
{
    size_t kept = 0;

    for (size_t i = 0; i < window->issued_count; i++) {
        const struct hpu_life *life = hpu_window_life(window, window->issued[i]);

        if (life && life->iop == window->number) {
            window->issued[kept++] = life->id;
            window->early += life->early;
        }
    }
    window->issued_count = kept;
    for (size_t i = 0; i < window->life_count; i++) {
        const struct hpu_life *life = &window->lives[i];

        window->shared |= life->id && life->iop != window->number && life->retired != HPU_NONE &&
                          life->retired > window->iop.start && life->issued < window->iop.end;
    }
}

static void find_shape(struct hpu_window *window)
{
    const struct hpu_iop *iop = &window->iop;
    uint32_t *words = hpu_window_words(window);
    struct hpu_dataflow graph = {0};

    if (words && hpu_iop_complete(iop) && !window->spoilt && !iop->mixed) {
        hpu_dataflow_build(&graph, words, iop->instructions);
        window->shape = hpu_dataflow_shape(&graph);
    }
    hpu_dataflow_fini(&graph);
    hpu_free(words);
}

static void settle(struct hpu_window *window)
{
    hpu_tracker_flush(window->tracker);
    window->settled = true;
    sort_out_own(window);
    find_shape(window);
    for (size_t i = 0; i < window->batch_count; i++)
        hpu_budget_add(&window->budget, &window->iop, &window->batches[i].batch);
    hpu_budget_close(&window->budget, &window->iop);
}

static void begin_at(struct hpu_window *window, const struct hpu_iop *iop)
{
    if (window->begun ||
        ((!iop || iop->number != window->number) && window->machine->position < window->from))
        return;
    window->begun = true;
    window->from = window->machine->position;
    window->first_id = hpu_tracker_oldest(window->tracker);
}

static void note_silence(struct hpu_window *window, const struct hpu_event *event)
{
    const struct hpu_machine *machine = window->machine;

    if (event->kind == HPU_RETIRE && hpu_insn_unit(event->word) == HPU_UNIT_PBS &&
        machine->batch.size == 1) {
        bool alone =
            hpu_machine_in_flight(machine) == hpu_queue_length(&machine->queues[HPU_UNIT_PBS]);

        window->silence = alone && event->time > window->time ? event->time - window->time : 0;
    }
    window->time = event->time;
}

/* A trace that begins in mid-work has missed the pool's filling, but its Refills may tell. */
static bool shows_board(const struct hpu_machine *machine)
{
    return machine->of_board || (machine->midway && machine->stale);
}

static void on_event(void *context, const struct hpu_event *event, const struct hpu_iop *iop,
                     const struct hpu_flight *flight)
{
    struct hpu_window *window = context;

    if (window->settled || window->too_large)
        return;
    if (window->ended && !hpu_budget_is_open(window->machine, &window->iop)) {
        settle(window);
        return;
    }
    if (event->kind <= HPU_RETIRE) {
        begin_at(window, iop);
        note_silence(window, event);
        window->of_board |= window->begun && shows_board(window->machine);
    }

    const struct hpu_life *life = hpu_tracker_event(window->tracker, event, iop, flight);
    if (!life || !window->begun || window->ended || event->kind != HPU_ISSUE)
        return;
    window->issued = hpu_grow(window->issued, &window->issued_capacity, window->issued_count + 1,
                              sizeof *window->issued);
    window->issued[window->issued_count++] = life->id;
}

static void on_batch(void *context, const struct hpu_batch *batch, const struct hpu_iop *iop)
{
    struct hpu_window *window = context;

    if (hpu_window_is_open(window)) {
        window->batches = hpu_grow(window->batches, &window->batch_capacity,
                                   window->batch_count + 1, sizeof *window->batches);
        window->batches[window->batch_count++] = (struct hpu_window_batch){
            .batch = *batch, .iop = iop->number, .least_id = HPU_NONE, .silence = window->silence};
    }
    hpu_tracker_batch(window->tracker, batch);
}

static uint64_t slot_bit(const struct hpu_window *window, const struct hpu_iop *iop)
{
    return UINT64_C(1) << (iop - window->machine->iops);
}

static void on_iop(void *context, const struct hpu_iop *iop)
{
    struct hpu_window *window = context;
    const bool spoilt = window->spoilt_slots & slot_bit(window, iop);

    window->spoilt_slots &= ~slot_bit(window, iop);
    hpu_tracker_iop(window->tracker, iop);
    if (iop->number != window->number || window->ended)
        return;
    begin_at(window, iop);
    window->ended = true;
    window->iop = *iop;
    window->spoilt = spoilt;
}

static void on_dropped(void *context, const struct hpu_flight *flight, const struct hpu_iop *iop)
{
    struct hpu_window *window = context;

    (void)iop;
    window->cut_short |= hpu_window_is_open(window) &&
                         hpu_insn_unit(flight->word) == HPU_UNIT_PBS &&
                         (!window->ended || flight->issued < window->iop.end);
    hpu_tracker_dropped(window->tracker, flight);
}

static void on_anomaly(void *context, enum hpu_anomaly anomaly, const struct hpu_iop *iop)
{
    struct hpu_window *window = context;

    if (window->begun && iop && (anomaly == HPU_NO_ISSUE || anomaly == HPU_NO_RETIRE))
        window->spoilt_slots |= slot_bit(window, iop);
}

/* Only a board's IOps merge, and its lives are in Issue order. */
static void count_own(struct hpu_window *window, const struct hpu_life *life)
{
    size_t low = 0, high = window->batch_count;

    while (low < high) {
        const size_t middle = (low + high) / 2;

        if (window->batches[middle].batch.last_retire < life->retired)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < window->batch_count && window->batches[low].batch.first_retire <= life->retired)
        window->batches[low].own++;
}

static void on_merged(void *context, const struct hpu_iop *into, const struct hpu_iop *from)
{
    struct hpu_window *window = context;

    hpu_tracker_merged(window->tracker, into, from);
    if (window->spoilt_slots & slot_bit(window, from))
        window->spoilt_slots =
            (window->spoilt_slots ^ slot_bit(window, from)) | slot_bit(window, into);
    if (!hpu_window_is_open(window))
        return;
    for (size_t i = 0; i < window->batch_count; i++) {
        window->batches[i].iop = hpu_number_merged(window->batches[i].iop, into, from);
        window->batches[i].own = 0;
    }
    for (struct hpu_life *life = window->lives; life < window->lives + window->life_count; life++) {
        life->iop = hpu_number_merged(life->iop, into, from);
        if (life->id && life->iop == window->number && hpu_insn_unit(life->word) == HPU_UNIT_PBS)
            count_own(window, life);
    }
}

struct hpu_observer hpu_window_init(struct hpu_window *window, const struct hpu_machine *machine,
                                    uint64_t number)
{
    *window = (struct hpu_window){
        .machine = machine,
        .number = number,
        .from = HPU_NONE,
        .tracker = hpu_tracker_new(keep_life, window),
        .shape = {.fingerprint = HPU_NONE, .family = HPU_NONE, .pbs_depth = HPU_NONE}};
    return (struct hpu_observer){.context = window,
                                 .event = on_event,
                                 .batch = on_batch,
                                 .iop = on_iop,
                                 .dropped = on_dropped,
                                 .anomaly = on_anomaly,
                                 .merged = on_merged};
}

void hpu_window_close(struct hpu_window *window)
{
    if (!window->ended || !hpu_window_is_open(window))
        return;
    window->cut_short |= hpu_budget_is_open(window->machine, &window->iop);
    settle(window);
}

void hpu_window_fini(struct hpu_window *window)
{
    if (window->tracker)
        hpu_tracker_free(window->tracker);
    hpu_free(window->lives);
    hpu_free(window->issued);
    hpu_free(window->batches);
    *window = (struct hpu_window){0};
}

uint32_t *hpu_window_words(const struct hpu_window *window)
{
    uint32_t *words = hpu_alloc(window->issued_count + 1, sizeof *words);
    size_t count = 0;

    for (size_t i = 0; i < window->issued_count; i++) {
        words[count] = hpu_window_life(window, window->issued[i])->word;
        count += hpu_insn_unit(words[count]) != HPU_UNIT_SYNC;
    }
    if (count == window->iop.instructions)
        return words;
    hpu_free(words);
    return NULL;
}
