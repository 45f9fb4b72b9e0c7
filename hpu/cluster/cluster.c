/* Each board's microcontroller walks its program, and hands the scheduler all that lies before the
 * next WAIT or LD_B2B. It comes to that transfer when the word before it has entered the pool, and
 * takes no time of its own.
 *
 * A notice leaves when its inner SYNC issues. A copy starts when the notice, the LD_B2B and a free
 * link are all there, so its end is known from then on, and a waiting board is given that time to
 * wake at. The next thing to happen is the earliest of all boards' wakings and scheduler steps.
 *
 * Programs that could never finish are refused beforehand, so some board always has a next step. */
#include "hpu/cluster/cluster.h"

#include <math.h>

#include "base/random.h"

#define NEVER HPU_NONE
#define CIPHERTEXT_BYTES (2049 * 8)
#define MOST_QUEUED 8 /* IOps under way. Without a limit, a board that only sends runs away. */

/* What a board knows of one flag. Times are NEVER until they are known. */
struct transfer {
    unsigned from;
    uint64_t wished, noticed, copied;
};

/* One board's share of an IOp. */
struct part {
    uint64_t given, start;
    size_t next_notify; /* No NOTIFY before this index is still to issue. */
    struct transfer transfers[HPU_FLAGS];
};

struct iop {
    uint64_t number;
    const struct hpu_cluster_program *program;
    const uint64_t *flags_sent; /* To each board. */
    unsigned unfinished;
    struct part parts[HPU_BOARD_LIMIT];
};

struct board {
    struct hpu_model *model;
    unsigned id;
    uint64_t origin;
    uint64_t due; /* The model's. */

    uint64_t iop; /* The walk's place. */
    size_t index;
    bool handing_over;
    uint64_t wake;                       /* When the walk goes on, or NEVER. */
    uint64_t reached;                    /* When it came to the WAIT that holds it, or NEVER. */
    uint64_t link_free[HPU_BOARD_LIMIT]; /* By sender. */
};

struct hpu_cluster {
    struct hpu_cluster_config config;
    const struct hpu_cluster_program *programs;
    uint64_t (*flags_sent)[HPU_BOARD_LIMIT]; /* For each program. */
    size_t program_count;
    struct hpu_cluster_truth *truth;
    uint64_t copy_cycles, random;

    struct board boards[HPU_BOARD_LIMIT];
    unsigned board_count;
    struct iop iops[MOST_QUEUED]; /* A ring, of those from `ended` up to `started`. */
    uint64_t started, ended;
    uint64_t now;

    struct board *stepped; /* The latest step, and its events that are yet to be given out. */
    struct hpu_model_block block;
};

static struct iop *iop_at(struct hpu_cluster *cluster, uint64_t number)
{
    return &cluster->iops[number % MOST_QUEUED];
}

/* A board that is held looks again. */
static void rouse(const struct hpu_cluster *cluster, struct board *board)
{
    if (!board->handing_over)
        board->wake = cluster->now;
}

static void start_iop(struct hpu_cluster *cluster, uint64_t time)
{
    const size_t turn = cluster->started % cluster->program_count;
    struct iop *iop = iop_at(cluster, cluster->started);

    iop->number = cluster->started++;
    iop->program = &cluster->programs[turn];
    iop->flags_sent = cluster->flags_sent[turn];
    iop->unfinished = iop->program->count;
    for (unsigned id = 0; id < iop->program->count; id++) {
        struct part *part = &iop->parts[id];

        part->given = time + hpu_random_below(&cluster->random, cluster->config.skew + 1);
        part->start = NEVER;
        part->next_notify = 0;
        for (unsigned flag = 0; flag < HPU_FLAGS; flag++)
            part->transfers[flag] = (struct transfer){0, NEVER, NEVER, NEVER};
        rouse(cluster, &cluster->boards[id]);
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

static void offer_copy(const struct hpu_cluster *cluster, struct board *receiver,
                       struct transfer *transfer)
{
    const uint64_t ready = HPU_MAX(transfer->wished, transfer->noticed);
    uint64_t *link_free = &receiver->link_free[transfer->from];

    if (ready == NEVER || transfer->copied != NEVER)
        return;
    *link_free = HPU_MAX(ready, *link_free) + cluster->copy_cycles;
    transfer->copied = *link_free + cluster->config.link.latency;
}

/* Runs a WAIT or an LD_B2B. Returns false if the board is held. */
static bool pass_transfer(struct hpu_cluster *cluster, struct board *board, struct iop *iop,
                          uint32_t word)
{
    const unsigned flag = hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG);
    struct transfer *transfer = &iop->parts[board->id].transfers[flag];

    if (hpu_transfer_is_local(word, iop->flags_sent[board->id]))
        return true;
    if (hpu_insn_opcode(word) == HPU_OP_LD_B2B) {
        transfer->wished = HPU_MIN(transfer->wished, cluster->now);
        offer_copy(cluster, board, transfer);
        return true;
    }

    const uint64_t end =
        hpu_insn_get(word, HPU_FIELD_TRANSFER_NODE) ? transfer->copied : transfer->noticed;
    board->reached = HPU_MIN(board->reached, cluster->now);
    if (end > cluster->now) {
        board->wake = end;
        return false;
    }

    const struct hpu_cluster_wait wait = {.iop = iop->number,
                                          .board = board->id,
                                          .from = transfer->from,
                                          .flag = flag,
                                          .index = board->index,
                                          .reached = board->reached,
                                          .released = cluster->now};
    if (cluster->truth)
        hpu_buf_append(&cluster->truth->waits, &wait, sizeof wait);
    board->reached = NEVER;
    return true;
}

static bool stays_in_microcontroller(uint32_t word)
{
    return hpu_insn_is_transfer(word) && hpu_insn_opcode(word) != HPU_OP_NOTIFY;
}

/* Goes on until the scheduler has been handed something, or the board is held or has no work. */
static void walk(struct hpu_cluster *cluster, struct board *board)
{
    static const uint32_t closing_sync = HPU_PROGRAM_SYNC;

    board->wake = NEVER;
    board->iop = HPU_MAX(board->iop, cluster->ended);
    while (board->iop < cluster->started &&
           board->id >= iop_at(cluster, board->iop)->program->count)
        board->iop++;
    if (board->iop == cluster->started)
        return;

    struct iop *iop = iop_at(cluster, board->iop);
    if (iop->parts[board->id].given > cluster->now) {
        board->wake = iop->parts[board->id].given;
        return;
    }

    const struct hpu_program *own = &iop->program->boards[board->id].program;
    const size_t body = hpu_program_body(own);
    for (; board->index < body && stays_in_microcontroller(own->words[board->index]);
         board->index++)
        if (!pass_transfer(cluster, board, iop, own->words[board->index]))
            return;

    const size_t from = board->index;
    while (board->index < body && !stays_in_microcontroller(own->words[board->index]))
        board->index++;
    if (from < body) {
        hpu_model_hand_over(board->model, own->words + from, board->index - from,
                            hpu_iid_of(iop->number), cluster->now);
    } else {
        hpu_model_hand_over(board->model, &closing_sync, 1, hpu_iid_of(iop->number), cluster->now);
        board->index = 0;
    }
    board->handing_over = true;
    board->due = hpu_model_due(board->model);
}

static void send_notice(struct hpu_cluster *cluster, const struct board *sender, struct iop *iop)
{
    const uint32_t *words = iop->program->boards[sender->id].program.words;
    size_t index = iop->parts[sender->id].next_notify;

    while (hpu_insn_opcode(words[index]) != HPU_OP_NOTIFY)
        index++;
    iop->parts[sender->id].next_notify = index + 1;

    const struct hpu_cluster_notice notice = {
        .iop = iop->number,
        .from = sender->id,
        .to = hpu_insn_get(words[index], HPU_FIELD_TRANSFER_NODE),
        .flag = hpu_insn_get(words[index], HPU_FIELD_TRANSFER_FLAG),
        .index = index,
        .issued = cluster->now,
    };
    struct transfer *transfer = &iop->parts[notice.to].transfers[notice.flag];
    transfer->from = sender->id;
    transfer->noticed = cluster->now + cluster->config.link.latency;
    offer_copy(cluster, &cluster->boards[notice.to], transfer);
    rouse(cluster, &cluster->boards[notice.to]);
    if (cluster->truth)
        hpu_buf_append(&cluster->truth->notices, &notice, sizeof notice);
}

static void end_part(struct hpu_cluster *cluster, const struct board *board, struct iop *iop)
{
    const struct hpu_cluster_part part = {iop->number, board->id, iop->parts[board->id].start,
                                          cluster->now};

    if (cluster->truth)
        hpu_buf_append(&cluster->truth->parts, &part, sizeof part);
    iop->unfinished--;
    while (cluster->ended < cluster->started && iop_at(cluster, cluster->ended)->unfinished == 0)
        cluster->ended++;
    start_iops(cluster);
}

static void take_sync(struct hpu_cluster *cluster, const struct board *board,
                      const struct hpu_event *sync)
{
    uint64_t number = cluster->ended;

    while (hpu_iid_of(number) != hpu_insn_get(sync->word, HPU_FIELD_SYNC_IID))
        number++;
    if (sync->flags & HPU_EVENT_INNER)
        send_notice(cluster, board, iop_at(cluster, number));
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
        walk(cluster, board);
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
        walk(cluster, first);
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
    struct hpu_cluster_config config = {.run = *run, .link = HPU_DEFAULT_LINK};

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
