/* Feeds a scheduler with the workload's words, and cuts its events into blocks. */
#include <inttypes.h>

#include "hpu/model/scheduler.h"

#define MOST_EVENTS_PER_STEP 4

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
    model->in_iop = model->opening = true;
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

uint32_t hpu_model_next_word(struct hpu_model *model)
{
    if (!model->in_iop)
        start_iop(model);
    return as_scheduled(model, *model->next_word);
}

bool hpu_model_refill(struct hpu_model *model)
{
    if (HPU_UNLIKELY(!model->in_iop || model->opening) && model->count > 0)
        return false;

    const uint32_t word = hpu_model_next_word(model);
    const enum hpu_pe element = hpu_pe_of(word);
    const unsigned slot = hpu_pool_refill(&model->pool, word);

    if (model->opening)
        model->label = memcpy(model->label_text, model->program->label, HPU_LABEL_SIZE);
    model->opening = false;
    if (model->next_word++ == model->stall_word)
        model->stall_slot = hpu_slot_bit(slot);
    if (element < HPU_PES) {
        model->unissued[element] |= hpu_slot_bit(slot);
    } else if (hpu_program_word_ends_iop(word)) {
        model->in_iop = false;
        if (model->pool.lost_sync)
            model->collision = HPU_MIN(model->collision, model->iops_started - 1);
    } else {
        model->inner_syncs |= hpu_slot_bit(slot);
    }
    hpu_model_log(model, HPU_REFILL, slot);
    return true;
}

/* A SYNC's lock covers only what came since the SYNC before it. So one that follows an inner SYNC
 * waits for that too, or notices would leave out of order and an IOp end before its work. */
hpu_slot_set hpu_model_past_inner_syncs(const struct hpu_model *model, hpu_slot_set candidates)
{
    const struct hpu_pool_slot *slots = model->pool.slots;
    uint64_t oldest = UINT64_MAX;
    hpu_slot_set past = candidates;

    for (hpu_slot_set inner = model->inner_syncs; inner;) {
        const uint64_t rank = slots[hpu_slot_set_take(&inner)].rank;

        oldest = HPU_MIN(oldest, rank);
    }
    while (candidates) {
        const unsigned slot = hpu_slot_set_take(&candidates);

        if (hpu_insn_unit(slots[slot].word) == HPU_UNIT_SYNC && slots[slot].rank > oldest)
            past &= ~hpu_slot_bit(slot);
    }
    return past;
}

static void run(struct hpu_model *model, size_t enough, struct hpu_model_block *block)
{
    model->count = 0;
    model->label = NULL;
    model->scheduler->run(model, enough);
    *block = (struct hpu_model_block){
        .events = model->events, .count = model->count, .label = model->label};
}

bool hpu_model_next(struct hpu_model *model, struct hpu_model_block *block)
{
    run(model, HPU_MODEL_BLOCK_EVENTS - MOST_EVENTS_PER_STEP + 1, block);
    return block->count > 0;
}

void hpu_model_hand_over(struct hpu_model *model, const uint32_t *words, size_t count, unsigned iid,
                         uint64_t time)
{
    model->next_word = words;
    model->end_word = words + count;
    model->iid = iid;
    model->in_iop = model->shows_iid = true;
    model->scheduler->wake(model, time);
}

uint64_t hpu_model_due(const struct hpu_model *model)
{
    return model->scheduler->due(model);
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

uint64_t hpu_model_collision(const struct hpu_model *model)
{
    return model->collision;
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

struct hpu_model *hpu_model_new(const struct hpu_model_config *config,
                                struct hpu_workload *workload, struct hpu_error *err)
{
    if (check_config(config, err) < 0 ||
        (workload && check_workload(workload, config->machine.registers, err) < 0))
        return NULL;

    const struct hpu_hardware *machine = &config->machine;
    const bool board = machine->scheduler == HPU_SCHEDULER_BOARD;
    const struct hpu_scheduler *scheduler = board ? &hpu_board_scheduler : &hpu_simulator_scheduler;
    struct hpu_model *model = hpu_alloc(1, scheduler->size);
    model->scheduler = scheduler;
    model->config = *config;
    model->workload = workload;
    model->collision = HPU_NONE;
    if (!workload) {
        model->config.iops = 0;
        model->config.queued = true;
    }
    model->random = hpu_mix64(config->seed);
    model->whole_pool = ~(hpu_slot_set)0 >> (HPU_POOL_LIMIT - machine->pool_size);
    model->pool.groups_by_opcode = board;
    /* The RTL that shows collisions is from before clusters, whose SYNCs carry their IOp's iid. */
    model->pool.syncs_collide = board && workload;
    scheduler->init(model);
    return model;
}

void hpu_model_free(struct hpu_model *model)
{
    hpu_free(model);
}
