/* Two kinds of thing happen. A processing element (PE) signals that a read or a batch has ended, or
 * that its timer has run out. And the scheduler makes a query, on a grid of `query_cycles`, in
 * which it does the first that it can of RdUnlock, Retire, Refill and Issue; after one that finds
 * nothing it sleeps until the next signal. A signal comes before a query of the same cycle.
 *
 * Instructions pass through a PE in order, so a PE is a ring of pool slots with a counter for each
 * stage. There is no event queue: the next thing to happen is the earliest of four times.
 *
 * Locks point only at older instructions and the timer starts any partial batch, so a program of
 * valid words always ends. */
#include "hpu/model/model.h"

#include <inttypes.h>

#include "base/random.h"
#include "hpu/model/pool.h"

#define NEVER UINT64_MAX
#define BLOCK_EVENTS 4096
#define MOST_EVENTS_PER_STEP 4

enum pe_id { PE_MEMORY, PE_ALU, PE_PBS, PES };

struct pe {
    unsigned places;

    /* How many instructions have ever reached each stage. These wrap, and index the rings. */
    unsigned issued, entered, read, started, written; /* The PE's view. */
    unsigned unlocked, retired;                       /* The scheduler's. */
    uint8_t slots[HPU_POOL_LIMIT];
    uint64_t read_ends[HPU_POOL_LIMIT];

    uint64_t batch_end, timer_end; /* Or NEVER. */
    uint64_t signal_time;          /* The earliest of those two and the next read's end. */
    hpu_slot_set members;          /* The pool's instructions that are meant for it. */
};

struct hpu_model {
    struct hpu_model_config config;
    struct hpu_pool pool;
    hpu_slot_set whole_pool;
    uint64_t read_costs[HPU_UNITS];
    struct pe pes[PES];
    uint64_t now;
    uint64_t query_time; /* NEVER while the scheduler sleeps. */

    struct hpu_workload *workload;
    const struct hpu_program *program;
    const uint32_t *next_word, *end_word;
    bool in_iop;    /* Words of the latest IOp are waiting to enter the pool. */
    bool shows_iid; /* It has had a NOTIFY, or is a cluster's. */
    unsigned iid;
    uint64_t iops_started;
    hpu_slot_set inner_syncs; /* Those in the pool. */

    hpu_slot_set stall_slot;
    const uint32_t *stall_word; /* The machine hangs at its Issue. */
    bool stalled;

    uint64_t random, last_stamp;
    const char *label;
    size_t count;
    struct hpu_event events[BLOCK_EVENTS];
};

static const uint8_t unit_pes[HPU_UNITS + 1] = {[HPU_UNIT_LD] = PE_MEMORY,
                                                [HPU_UNIT_ST] = PE_MEMORY,
                                                [HPU_UNIT_ALU] = PE_ALU,
                                                [HPU_UNIT_PBS] = PE_PBS,
                                                [HPU_UNIT_SYNC] = PES};

static void log_query(struct hpu_model *model, enum hpu_event_kind kind, unsigned slot)
{
    const struct hpu_pool_slot *entry = &model->pool.slots[slot];
    uint64_t stamp = model->now;

    if (model->config.jitter)
        stamp += (hpu_random(&model->random) >> 32) * (model->config.jitter + 1) >> 32;
    model->last_stamp = HPU_MAX(stamp, model->last_stamp);
    model->events[model->count++] = (struct hpu_event){
        .time = model->last_stamp,
        .word = entry->word,
        .kind = (uint8_t)kind,
        .flags = hpu_insn_opcode(entry->word) == HPU_OP_SYNC_17
                     ? hpu_program_word_flags(entry->word)
                     : 0,
        .sync_id = entry->sync_id,
    };
}

/* Draws no jitter, so that the scheduler's events are the same with and without these. */
static void log_truth(struct hpu_model *model, enum hpu_event_kind kind, uint64_t word)
{
    if (model->config.ground_truth)
        model->events[model->count++] =
            (struct hpu_event){.time = HPU_MAX(model->now, model->last_stamp),
                               .word = (uint32_t)word,
                               .kind = (uint8_t)kind};
}

static unsigned slot_at(const struct pe *pe, unsigned position)
{
    return pe->slots[position % HPU_POOL_LIMIT];
}

/* How many of the waiting PBS start now. */
static unsigned pbs_batch_size(const struct hpu_model *model, const struct pe *pe)
{
    unsigned capacity = (unsigned)model->config.machine.params.batch_capacity;
    unsigned waiting = pe->read - pe->started, most = HPU_MIN(waiting, capacity);

    for (unsigned i = 0; i < most; i++)
        if (model->pool.slots[slot_at(pe, pe->started + i)].word & HPU_FLUSH_BIT)
            return model->config.opportunistic ? most : i + 1;
    return waiting >= capacity || pe->timer_end == model->now ? most : 0;
}

static void start_batch(struct hpu_model *model, struct pe *pe, unsigned size, uint64_t cost)
{
    log_truth(model, HPU_BATCH_START, (uint64_t)(pe - model->pes) << 16 | size);
    pe->started += size;
    pe->batch_end = model->now + cost;
}

static void offer_pbs_batch(struct hpu_model *model, struct pe *pe)
{
    const struct hpu_hardware *machine = &model->config.machine;
    unsigned size = pbs_batch_size(model, pe);

    if (size == 0) {
        if (pe->timer_end == NEVER) {
            pe->timer_end = model->now + machine->params.batch_timeout;
            log_truth(model, HPU_REQ_TIMEOUT, machine->params.batch_timeout);
        }
        return;
    }
    if (pe->timer_end == model->now)
        log_truth(model, HPU_TIMEOUT, 0);
    start_batch(model, pe, size, hpu_batch_cycles(machine, size));
    if (pe->timer_end != NEVER)
        log_truth(model, HPU_DEL_TIMEOUT, 0);
    pe->timer_end = NEVER;
}

static uint64_t next_read_end(const struct pe *pe)
{
    return pe->read == pe->entered ? NEVER : pe->read_ends[pe->read % HPU_POOL_LIMIT];
}

/* Starts whatever reads and batch the PE now can. */
static void reconsider(struct hpu_model *model, struct pe *pe)
{
    while (pe->entered != pe->issued && pe->entered - pe->written < pe->places) {
        const uint32_t word = model->pool.slots[slot_at(pe, pe->entered)].word;

        pe->read_ends[pe->entered++ % HPU_POOL_LIMIT] =
            model->now + model->read_costs[hpu_insn_unit(word)];
    }
    if (pe->batch_end == NEVER && pe->read != pe->started) {
        if (pe == &model->pes[PE_PBS])
            offer_pbs_batch(model, pe);
        else
            start_batch(model, pe, 1, 1);
    }

    uint64_t busy_until = HPU_MIN(pe->batch_end, pe->timer_end), read_end = next_read_end(pe);
    pe->signal_time = HPU_MIN(busy_until, read_end);
}

static uint64_t next_grid_point(const struct hpu_model *model)
{
    const uint64_t period = model->config.machine.query_cycles;

    return (model->now / period + 1) * period;
}

static void take_signal(struct hpu_model *model, struct pe *pe)
{
    model->now = pe->signal_time;
    while (next_read_end(pe) == model->now)
        pe->read++;
    if (pe->batch_end == model->now) {
        pe->written = pe->started;
        pe->batch_end = NEVER;
    }
    reconsider(model, pe);
    if (model->query_time == NEVER)
        model->query_time = next_grid_point(model);
}

/* Signals name no instruction: the scheduler takes the first in pool order that could be meant. */
HPU_INLINE bool answer_signal(struct hpu_model *model, enum hpu_event_kind kind)
{
    unsigned *answered = NULL, first = 0;

    for (struct pe *pe = model->pes; pe < model->pes + PES; pe++) {
        unsigned *count = kind == HPU_RETIRE ? &pe->retired : &pe->unlocked;

        if (*count == (kind == HPU_RETIRE ? pe->written : pe->read))
            continue;

        unsigned slot = slot_at(pe, *count);
        if (!answered || model->pool.slots[slot].rank < model->pool.slots[first].rank) {
            answered = count;
            first = slot;
        }
    }
    if (!answered)
        return false;
    ++*answered;
    if (kind == HPU_RETIRE)
        hpu_pool_retire(&model->pool, first);
    else
        hpu_pool_rd_unlock(&model->pool, first);
    log_query(model, kind, first);
    return true;
}

/* The first PBS in the IOp's second half, else its last PBS, else its first instruction. */
static const uint32_t *choose_stall_word(const uint32_t *words)
{
    const uint32_t *chosen = words;
    size_t length = 0;

    while (!hpu_program_word_ends_iop(words[length]))
        length++;
    for (size_t i = 0; i < length; i++) {
        if (hpu_insn_unit(words[i]) == HPU_UNIT_PBS) {
            chosen = &words[i];
            if (i >= length / 2)
                break;
        }
    }
    return chosen;
}

static bool has_more_iops(const struct hpu_model *model)
{
    return model->iops_started < model->config.iops && !model->stall_word;
}

/* The IOp that will stall runs alone, so that exactly those before it end. */
static bool may_start_iop(const struct hpu_model *model)
{
    bool overlaps = model->config.queued && model->iops_started != model->config.stall_after_iops;

    return has_more_iops(model) && (overlaps || !model->pool.used);
}

static void start_iop(struct hpu_model *model)
{
    if (model->next_word == model->end_word) {
        model->program = hpu_workload_next(model->workload);
        model->next_word = model->program->words;
        model->end_word = model->next_word + model->program->count;
    }
    model->iid = hpu_iid_of(model->iops_started);
    if (model->iops_started++ == model->config.stall_after_iops)
        model->stall_word = choose_stall_word(model->next_word);
    model->label = model->program->label;
    model->in_iop = true;
    model->shows_iid = false;
}

/* The microcontroller hands over a NOTIFY as an inner SYNC, with the iid of the closing one. Both
 * are in the format of tfhe-rs 1.7, which no reader can mistake for its successor's. */
static uint32_t as_scheduled(struct hpu_model *model, uint32_t word)
{
    if (hpu_insn_opcode(word) == HPU_OP_NOTIFY) {
        model->shows_iid = true;
        return hpu_word_sync_17(model->iid, true, hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG));
    }
    return model->shows_iid && word == HPU_PROGRAM_SYNC ? hpu_word_sync_17(model->iid, false, 0)
                                                        : word;
}

static void refill(struct hpu_model *model)
{
    uint32_t word = as_scheduled(model, *model->next_word);
    unsigned slot = hpu_pool_refill(&model->pool, word), pe = unit_pes[hpu_insn_unit(word)];

    if (model->next_word++ == model->stall_word)
        model->stall_slot = hpu_slot_bit(slot);
    if (pe < PES)
        model->pes[pe].members |= hpu_slot_bit(slot);
    else if (hpu_program_word_ends_iop(word))
        model->in_iop = false;
    else
        model->inner_syncs |= hpu_slot_bit(slot);
    log_query(model, HPU_REFILL, slot);
}

/* A SYNC's lock covers only what came since the SYNC before it. So one that follows an inner SYNC
 * waits for that too, or notices would leave out of order and an IOp end before its work. */
static hpu_slot_set behind_inner_syncs(const struct hpu_model *model, hpu_slot_set candidates)
{
    const struct hpu_pool_slot *slots = model->pool.slots;
    uint64_t oldest = NEVER;
    hpu_slot_set behind = 0;

    for (hpu_slot_set inner = model->inner_syncs; inner;) {
        const uint64_t rank = slots[hpu_slot_set_take(&inner)].rank;

        oldest = HPU_MIN(oldest, rank);
    }
    while (candidates) {
        const unsigned slot = hpu_slot_set_take(&candidates);

        if (hpu_insn_unit(slots[slot].word) == HPU_UNIT_SYNC && slots[slot].rank > oldest)
            behind |= hpu_slot_bit(slot);
    }
    return behind;
}

static bool issue(struct hpu_model *model)
{
    const struct hpu_pool_slot *slots = model->pool.slots;
    hpu_slot_set candidates = model->pool.unlocked;

    for (const struct pe *pe = model->pes; pe < model->pes + PES; pe++)
        if (pe->issued - pe->written >= pe->places + model->config.machine.queue_size)
            candidates &= ~pe->members;
    if (HPU_UNLIKELY(model->inner_syncs))
        candidates &= ~behind_inner_syncs(model, candidates);
    if (!candidates)
        return false;

    unsigned first = hpu_slot_set_take(&candidates);
    while (candidates) {
        unsigned slot = hpu_slot_set_take(&candidates);

        first = slots[slot].rank < slots[first].rank ? slot : first;
    }

    unsigned id = unit_pes[hpu_insn_unit(slots[first].word)];
    model->stalled = model->stall_slot == hpu_slot_bit(first);
    if (model->stalled && id == PES)
        return false;
    hpu_pool_issue(&model->pool, first);
    model->inner_syncs &= ~hpu_slot_bit(first);
    log_query(model, HPU_ISSUE, first);
    if (id < PES) {
        struct pe *pe = &model->pes[id];

        pe->members &= ~hpu_slot_bit(first);
        pe->slots[pe->issued++ % HPU_POOL_LIMIT] = (uint8_t)first;
        reconsider(model, pe);
    }
    return true;
}

/* Returns false, having changed nothing, if the query would start an IOp inside a block. */
static bool query(struct hpu_model *model)
{
    model->now = model->query_time;

    bool acted = answer_signal(model, HPU_RD_UNLOCK) || answer_signal(model, HPU_RETIRE);
    if (!acted && model->pool.used != model->whole_pool &&
        (model->in_iop || may_start_iop(model))) {
        if (!model->in_iop && model->count > 0)
            return false;
        if (!model->in_iop)
            start_iop(model);
        refill(model);
        acted = true;
    }
    acted = acted || issue(model);

    model->query_time = acted ? next_grid_point(model) : NEVER;
    if (acted && !model->pool.used && !model->in_iop && !model->config.queued)
        model->query_time = HPU_MAX(model->query_time, model->now + model->config.gap);
    return true;
}

/* Returns false if the block must end here. */
static bool step(struct hpu_model *model)
{
    struct pe *first = model->pes;

    for (struct pe *pe = first + 1; pe < model->pes + PES; pe++)
        first = pe->signal_time < first->signal_time ? pe : first;
    if (model->query_time < first->signal_time)
        return query(model);
    if (first->signal_time == NEVER)
        return false;
    take_signal(model, first);
    return true;
}

/* Takes a step, and more while the block has fewer events than `enough`. */
static void run(struct hpu_model *model, size_t enough, struct hpu_model_block *block)
{
    model->count = 0;
    model->label = NULL;
    while (!model->stalled && step(model) && model->count < enough)
        continue;
    *block = (struct hpu_model_block){model->events, model->count, model->label};
}

bool hpu_model_next(struct hpu_model *model, struct hpu_model_block *block)
{
    run(model, BLOCK_EVENTS - MOST_EVENTS_PER_STEP + 1, block);
    return block->count > 0;
}

void hpu_model_hand_over(struct hpu_model *model, const uint32_t *words, size_t count, unsigned iid,
                         uint64_t time)
{
    const uint64_t period = model->config.machine.query_cycles;

    model->next_word = words;
    model->end_word = words + count;
    model->iid = iid;
    model->in_iop = model->shows_iid = true;
    if (model->query_time == NEVER)
        model->query_time = (time + period - 1) / period * period;
}

uint64_t hpu_model_due(const struct hpu_model *model)
{
    uint64_t due = model->query_time;

    for (const struct pe *pe = model->pes; pe < model->pes + PES; pe++)
        due = HPU_MIN(due, pe->signal_time);
    return due;
}

bool hpu_model_step(struct hpu_model *model, struct hpu_model_block *block)
{
    const bool had_words = model->in_iop;

    run(model, 0, block);
    model->in_iop = model->next_word != model->end_word;
    return had_words && !model->in_iop;
}

bool hpu_model_stalled(const struct hpu_model *model)
{
    return model->stalled;
}

void hpu_model_wind_down(struct hpu_model *model)
{
    model->config.iops = 0;
}

struct hpu_model_config hpu_model_defaults(void)
{
    return (struct hpu_model_config){.machine = hpu_hardware_sets[0],
                                     .iops = HPU_NONE,
                                     .stall_after_iops = HPU_NONE,
                                     .gap = 100000};
}

static int check_config(const struct hpu_model_config *config, struct hpu_error *err)
{
    const struct {
        const char *name;
        uint64_t value, least, most;
    } settings[] = {
        {"first cycle", config->first_cycle, 0, UINT64_C(1) << 62},
        {"gap", config->gap, 0, UINT64_C(1) << 36},
        {"jitter", config->jitter, 0, 1000000},
    };

    for (size_t i = 0; i < HPU_COUNT(settings); i++)
        if (settings[i].value < settings[i].least || settings[i].value > settings[i].most)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "the %s must be from %" PRIu64 " to %" PRIu64,
                               settings[i].name, settings[i].least, settings[i].most);
    return hpu_hardware_check(&config->machine, err);
}

static int check_workload(const struct hpu_workload *workload, uint64_t registers,
                          struct hpu_error *err)
{
    if (workload->count == 0)
        return hpu_fail(err, "there is no program to run");
    for (size_t p = 0; p < workload->count; p++) {
        const struct hpu_program *program = &workload->programs[p];

        for (size_t i = 0; i < program->count; i++)
            if (hpu_program_check_word(program->words[i], registers, err) < 0)
                return hpu_error_wrap(err, "program '%s', instruction %zu", program->label, i);
    }
    return 0;
}

static struct pe idle_pe(uint64_t places)
{
    return (struct pe){
        .places = (unsigned)places, .batch_end = NEVER, .timer_end = NEVER, .signal_time = NEVER};
}

struct hpu_model *hpu_model_new(const struct hpu_model_config *config,
                                struct hpu_workload *workload, struct hpu_error *err)
{
    if (check_config(config, err) < 0 ||
        (workload && check_workload(workload, config->machine.registers, err) < 0))
        return NULL;

    const struct hpu_hardware *machine = &config->machine;
    struct hpu_model *model = hpu_alloc(1, sizeof *model);
    model->config = *config;
    model->workload = workload;
    model->query_time = workload ? config->first_cycle : NEVER;
    if (!workload) {
        model->config.iops = 0;
        model->config.queued = true;
    }
    model->random = hpu_mix64(config->seed);
    model->whole_pool = ~(hpu_slot_set)0 >> (HPU_POOL_LIMIT - machine->pool_size);
    model->pes[PE_MEMORY] = model->pes[PE_ALU] = idle_pe(1);
    model->pes[PE_PBS] = idle_pe(HPU_MAX(machine->pbs_places, machine->params.batch_capacity));
    /* All but the last cycle of these three is their read. */
    model->read_costs[HPU_UNIT_LD] = machine->ld_cycles - 1;
    model->read_costs[HPU_UNIT_ST] = machine->st_cycles - 1;
    model->read_costs[HPU_UNIT_ALU] = machine->alu_cycles - 1;
    model->read_costs[HPU_UNIT_PBS] = machine->pbs_read_cycles;
    return model;
}

void hpu_model_free(struct hpu_model *model)
{
    hpu_free(model);
}

struct hpu_event *hpu_model_run(const struct hpu_model_config *config,
                                struct hpu_workload *workload, size_t *count, struct hpu_error *err)
{
    struct hpu_model *model = hpu_model_new(config, workload, err);
    struct hpu_model_block block;
    struct hpu_buf all = {0};

    if (!model)
        return NULL;
    hpu_buf_reserve(&all, 0);
    while (hpu_model_next(model, &block))
        hpu_buf_append(&all, block.events, block.count * sizeof *block.events);
    hpu_model_free(model);
    *count = all.size / sizeof *block.events;
    return (struct hpu_event *)all.data;
}
