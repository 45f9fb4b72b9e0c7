/* The host, and the run of the whole. The next thing to happen is the earliest of all boards'
 * wakings and scheduler steps. Programs whose flags could never let them finish are refused
 * beforehand. */
#include <math.h>
#include <stdio.h>

#include "base/random.h"
#include "hpu/cluster/state.h"

#define CIPHERTEXT_BYTES (2049 * 8)

/* Each of the host's threads draws an iid, and then they send in any order. */
static unsigned draw_iid(struct hpu_cluster *cluster)
{
    const uint64_t threads = cluster->config.threads, at = cluster->started % threads;
    uint8_t *drawn = cluster->drawn_iids;

    for (uint64_t i = 0; at == 0 && i < threads; i++) {
        const uint64_t place = i ? hpu_random_below(&cluster->random, i + 1) : 0;

        drawn[i] = drawn[place];
        drawn[place] = (uint8_t)hpu_iid_of(cluster->started + i);
    }
    return drawn[at];
}

static void start_iop(struct hpu_cluster *cluster, uint64_t time)
{
    const size_t turn = cluster->started % cluster->program_count;
    struct iop *iop = iop_at(cluster, cluster->started);

    iop->iid = draw_iid(cluster);
    iop->number = cluster->started++;
    iop->program = &cluster->programs[turn];
    iop->flags_sent = cluster->flags_sent[turn];
    iop->unfinished = iop->program->count;
    for (unsigned id = 0; id < iop->program->count; id++) {
        struct part *part = &iop->parts[id];

        part->given = time + hpu_random_below(&cluster->random, cluster->config.skew + 1);
        part->start = NEVER;
        part->ended = false;
        part->next_inner = 0;
        for (unsigned flag = 0; flag < HPU_FLAGS; flag++)
            part->transfers[flag] =
                (struct transfer){.wished = NEVER, .noticed = NEVER, .copied = NEVER};
        hpu_microcontroller_rouse(cluster, &cluster->boards[id]);
    }
}

static void start_iops(struct hpu_cluster *cluster)
{
    const struct hpu_model_config *run = &cluster->config.run;
    const uint64_t gap = run->queued || cluster->started == 0 ? 0 : run->gap;

    while (cluster->started < run->iops &&
           cluster->started - cluster->ended < (run->queued ? MOST_QUEUED : 1))
        start_iop(cluster, cluster->now + gap);
}

static void end_part(struct hpu_cluster *cluster, const struct board *board, struct iop *iop)
{
    const struct hpu_cluster_part part = {.iop = iop->number,
                                          .iid = iop->iid,
                                          .board = board->id,
                                          .start = iop->parts[board->id].start,
                                          .end = cluster->now};

    if (cluster->truth)
        hpu_buf_append(&cluster->truth->parts, &part, sizeof part);
    iop->parts[board->id].ended = true;
    iop->unfinished--;
    while (cluster->ended < cluster->started && iop_at(cluster, cluster->ended)->unfinished == 0)
        cluster->ended++;
    for (unsigned id = 0; id < cluster->board_count; id++)
        if (cluster->config.sources[id] != HPU_SOURCES_READY)
            hpu_microcontroller_rouse(cluster, &cluster->boards[id]);
    start_iops(cluster);
}

static void take_sync(struct hpu_cluster *cluster, const struct board *board,
                      const struct hpu_event *sync)
{
    uint64_t number = cluster->ended;

    while (iop_at(cluster, number)->iid != hpu_insn_get(sync->word, HPU_FIELD_SYNC_IID))
        number++;
    if (sync->flags & HPU_EVENT_INNER)
        hpu_microcontroller_take_inner_sync(cluster, board, iop_at(cluster, number));
    else
        end_part(cluster, board, iop_at(cluster, number));
}

/* The scheduler's own event, if the step has one, comes first in the block. */
static void step_scheduler(struct hpu_cluster *cluster, struct board *board)
{
    const bool wants_more = hpu_model_step(board->model, &cluster->block);
    const struct hpu_event *event = cluster->block.events;

    cluster->stepped = board;
    board->due = hpu_model_due(board->model);
    if (cluster->block.count == 0)
        return;
    if (event->kind == HPU_ISSUE && hpu_insn_unit(event->word) == HPU_UNIT_SYNC)
        take_sync(cluster, board, event);
    if (event->kind != HPU_REFILL)
        return;

    struct iop *iop = iop_at(cluster, board->iop);
    if (iop->parts[board->id].start == NEVER) {
        iop->parts[board->id].start = cluster->now;
        cluster->block.label = iop->program->label;
    }
    if (wants_more) {
        board->iop += hpu_program_word_ends_iop(event->word);
        board->handing_over = false;
        hpu_microcontroller_walk(cluster, board);
    }
}

/* A board wakes before its scheduler's step of the same cycle. Returns false at the end. */
static bool step(struct hpu_cluster *cluster)
{
    struct board *first = NULL;
    uint64_t time = NEVER;

    for (struct board *board = cluster->boards; board < cluster->boards + cluster->board_count;
         board++) {
        if (HPU_MIN(board->wake, board->due) < time) {
            time = HPU_MIN(board->wake, board->due);
            first = board;
        }
    }
    if (!first)
        return false;
    cluster->now = time;
    if (first->wake == time)
        hpu_microcontroller_walk(cluster, first);
    else
        step_scheduler(cluster, first);
    return true;
}

bool hpu_cluster_next(struct hpu_cluster *cluster, struct hpu_cluster_event *out)
{
    struct hpu_model_block *block = &cluster->block;

    while (block->count == 0)
        if (!step(cluster))
            return false;
    *out = (struct hpu_cluster_event){*block->events, cluster->now, cluster->stepped->id,
                                      block->label};
    out->event.time += cluster->stepped->origin;
    *block = (struct hpu_model_block){.events = block->events + 1, .count = block->count - 1};
    return true;
}

unsigned hpu_cluster_deadlock(const struct hpu_cluster *cluster,
                              struct hpu_stuck_board stuck[HPU_BOARD_LIMIT])
{
    unsigned count = 0;

    for (const struct board *board = cluster->boards;
         board < cluster->boards + cluster->board_count; board++) {
        const struct iop *iop = &cluster->iops[board->iop % MOST_QUEUED];
        char place[HPU_PLACE_TEXT_SIZE];
        bool holds_notify = false;

        if (board->reached == NEVER)
            continue;

        const struct hpu_program_text *listing = &iop->program->boards[board->id];
        const uint32_t word = listing->program.words[board->index];
        if (!hpu_insn_is_transfer(word))
            continue;
        for (size_t i = 0; i < board->held; i++)
            holds_notify |= hpu_insn_opcode(board->buffer[i]) == HPU_OP_NOTIFY;
        stuck[count].board = board->id;
        snprintf(stuck[count++].why, sizeof stuck->why, "%s: %s: WAIT F%u never ends%s",
                 iop->program->label, hpu_program_text_place(listing, board->index, place),
                 hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG),
                 holds_notify ? ", and a NOTIFY before it stays in the buffer" : "");
    }
    return count;
}

void hpu_cluster_wind_down(struct hpu_cluster *cluster)
{
    cluster->config.run.iops = 0;
}

unsigned hpu_cluster_boards(const struct hpu_cluster *cluster)
{
    return cluster->board_count;
}

uint64_t hpu_cluster_origin(const struct hpu_cluster *cluster, unsigned board)
{
    return cluster->boards[board].origin;
}

struct hpu_cluster_config hpu_cluster_config_of(const struct hpu_model_config *run)
{
    struct hpu_cluster_config config = {.run = *run, .link = HPU_DEFAULT_LINK, .threads = 1};

    for (unsigned id = 0; id < HPU_BOARD_LIMIT; id++)
        config.machines[id] = run->machine;
    return config;
}

int hpu_cluster_config_check(const struct hpu_cluster_config *config, struct hpu_error *err)
{
    if (!(config->link.gb_per_s >= 0.001 && config->link.gb_per_s <= 1e6))
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "the link's rate must be from 0.001 to 1000000 GB/s");
    if (config->link.latency > UINT32_MAX || config->skew > UINT32_MAX)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the %s must be from 0 to %ju cycles",
                           config->skew > UINT32_MAX ? "skew" : "link's latency",
                           (uintmax_t)UINT32_MAX);
    if (config->tick > UINT32_MAX)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the tick must be from 0 to %ju cycles",
                           (uintmax_t)UINT32_MAX);
    if (config->threads < 1 || config->threads > HPU_MOST_THREADS)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "the host's threads must be from 1 to %d",
                           HPU_MOST_THREADS);
    for (unsigned id = 0; id < HPU_BOARD_LIMIT; id++) {
        if (config->machines[id].params.freq_mhz != config->machines[0].params.freq_mhz)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "all boards must have one freq_mhz");
        if (hpu_hardware_check(&config->machines[id], err) < 0)
            return hpu_error_wrap(err, "board %u", id);
    }
    return 0;
}

static int check_program(const struct hpu_cluster_config *config,
                         const struct hpu_cluster_program *program, struct hpu_error *err)
{
    struct hpu_stuck_board stuck[HPU_BOARD_LIMIT];

    if (program->count == 0)
        return hpu_fail(err, "no board has a program");
    for (unsigned id = 0; id < program->count; id++)
        if (hpu_cluster_program_check(program, id, config->machines[id].registers, err) < 0)
            return hpu_error_wrap(err, "board %u", id);
    if (hpu_cluster_program_stuck(program, stuck) > 0)
        return hpu_fail(err, "board %u: %s", stuck->board, stuck->why);
    return 0;
}

static int add_board(struct hpu_cluster *cluster, struct hpu_error *err)
{
    const unsigned id = cluster->board_count++;
    struct hpu_model_config config = cluster->config.run;
    struct board *board = &cluster->boards[id];

    config.machine = cluster->config.machines[id];
    config.seed = hpu_random(&cluster->random);
    *board = (struct board){.model = hpu_model_new(&config, NULL, err),
                            .id = id,
                            .origin = hpu_random(&cluster->random) >> 32,
                            .due = NEVER,
                            .wake = NEVER,
                            .reached = NEVER};
    if (cluster->truth)
        cluster->truth->origins[id] = board->origin;
    return board->model ? 0 : -1;
}

static int set_up(struct hpu_cluster *cluster, struct hpu_error *err)
{
    if (cluster->program_count == 0)
        return hpu_fail(err, "there is no program to run");
    if (hpu_cluster_config_check(&cluster->config, err) < 0)
        return -1;
    for (size_t i = 0; i < cluster->program_count; i++) {
        const struct hpu_cluster_program *program = &cluster->programs[i];

        if (check_program(&cluster->config, program, err) < 0)
            return hpu_error_wrap(err, "program '%s'", program->label);
        for (unsigned id = 0; id < program->count; id++) {
            cluster->flags_sent[i][id] = hpu_cluster_program_flags(program, id);
            if (id == cluster->board_count && add_board(cluster, err) < 0)
                return -1;
        }
    }
    cluster->copy_cycles =
        (uint64_t)ceil(CIPHERTEXT_BYTES * cluster->config.machines[0].params.freq_mhz /
                       (cluster->config.link.gb_per_s * 1e3));
    start_iops(cluster);
    return 0;
}

struct hpu_cluster *hpu_cluster_new(const struct hpu_cluster_config *config,
                                    const struct hpu_cluster_program *programs, size_t count,
                                    struct hpu_cluster_truth *truth, struct hpu_error *err)
{
    struct hpu_cluster *cluster = hpu_alloc(1, sizeof *cluster);

    cluster->config = *config;
    cluster->programs = programs;
    cluster->program_count = count;
    cluster->flags_sent = hpu_alloc(count + 1, sizeof *cluster->flags_sent);
    cluster->truth = truth;
    cluster->random = hpu_mix64(config->run.seed);
    if (set_up(cluster, err) < 0) {
        hpu_cluster_free(cluster);
        return NULL;
    }
    return cluster;
}

void hpu_cluster_free(struct hpu_cluster *cluster)
{
    if (!cluster)
        return;
    for (unsigned id = 0; id < cluster->board_count; id++)
        hpu_model_free(cluster->boards[id].model);
    hpu_free(cluster->flags_sent);
    hpu_free(cluster);
}

void hpu_cluster_truth_fini(struct hpu_cluster_truth *truth)
{
    hpu_buf_fini(&truth->notices);
    hpu_buf_fini(&truth->waits);
    hpu_buf_fini(&truth->parts);
}
