#include "clients/tune/plan/replay.h"

#include "base/sort.h"
#include "clients/tune/plan/deal.h"

/* One model, which is handed IOps one after another. */
struct board {
    struct hpu_model *model;
    struct hpu_program program; /* The latest. */
    uint64_t sent, now;
    struct hpu_plan_list ends;
};

/* The machine has been checked, and nothing else can fail. */
static struct board board_new(const struct hpu_tune *tune)
{
    struct hpu_error unused;

    return (struct board){.model = hpu_model_new(&tune->model, NULL, &unused)};
}

static bool step(struct board *board)
{
    struct hpu_model_block block;
    const bool all_entered = hpu_model_step(board->model, &block);

    for (const struct hpu_event *event = block.events; event < block.events + block.count;
         event++) {
        board->now = event->time;
        if (event->kind == HPU_ISSUE && hpu_insn_unit(event->word) == HPU_UNIT_SYNC)
            hpu_plan_list_add(&board->ends, event->time);
    }
    return all_entered;
}

static void send_program(struct board *board, const struct hpu_program *program)
{
    hpu_program_assign(&board->program, program);
    hpu_program_close(&board->program);
    hpu_model_hand_over(board->model, board->program.words, board->program.count,
                        hpu_iid_of(board->sent++), board->now);
    while (!step(board))
        continue;
}

static void drain(struct board *board)
{
    while (board->ends.count < board->sent)
        step(board);
}

/* Returns when its last IOp ended. */
static uint64_t finish(struct board *board)
{
    drain(board);
    hpu_model_free(board->model);
    hpu_program_fini(&board->program);
    hpu_free(board->ends.items);
    return board->now;
}

uint64_t hpu_plan_replay_as_sent(const struct hpu_tune *tune, const struct hpu_plan_sample *sample)
{
    struct board board = board_new(tune);

    for (size_t i = 0; i < sample->count; i++) {
        if (sample->calls[i].after_idle)
            drain(&board);
        send_program(&board, &sample->calls[i].program);
    }
    return finish(&board);
}

static void find_costs(const struct hpu_tune *tune, const struct hpu_plan_sample *sample,
                       struct hpu_plan_placement *places, const uint32_t *order, size_t number)
{
    struct board board = board_new(tune);

    for (size_t i = 0; i < sample->count; i++)
        if (places[order[i]].board == number)
            send_program(&board, &sample->calls[order[i]].program);
    drain(&board);
    for (size_t i = 0, turn = 0; i < sample->count && turn < board.ends.count; i++) {
        if (places[order[i]].board == number) {
            places[order[i]].cost =
                board.ends.items[turn] - (turn ? board.ends.items[turn - 1] : 0);
            turn++;
        }
    }
    finish(&board);
}

/* Calls are dealt by their costs on one board, and then timed among their new neighbours. */
uint64_t hpu_plan_replay_queued(const struct hpu_tune *tune, const struct hpu_plan_sample *sample,
                                size_t boards)
{
    struct hpu_plan_placement *places = hpu_alloc(sample->count, sizeof *places);
    uint32_t *order = hpu_alloc(sample->count, sizeof *order);

    for (uint32_t i = 0; i < sample->count; i++)
        order[i] = i;
    find_costs(tune, sample, places, order, 0);
    if (boards > 1) {
        hpu_plan_deal(sample, boards, places, order);
        for (size_t i = 0; i < boards; i++)
            find_costs(tune, sample, places, order, i);
    }

    const uint64_t time = hpu_plan_dealt_time(sample, boards, places, order);
    hpu_free(order);
    hpu_free(places);
    return time;
}

/* Calls of one depth cannot depend on each other. */
struct turn {
    size_t depth, kind, call;
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;

    if (a->depth != b->depth)
        return HPU_ORDER(a->depth, b->depth);
    return a->kind != b->kind ? HPU_ORDER(a->kind, b->kind) : HPU_ORDER(a->call, b->call);
}

static struct turn *list_turns(const struct hpu_plan_sample *sample,
                               const struct hpu_plan_kinds *kinds)
{
    struct turn *turns = hpu_alloc(sample->count, sizeof *turns);

    for (size_t i = 0; i < sample->count; i++) {
        const struct hpu_plan_list *needs = &sample->calls[i].needs;

        turns[i] = (struct turn){.kind = kinds->of_call[i], .call = i};
        for (size_t j = 0; j < needs->count; j++)
            turns[i].depth = HPU_MAX(turns[i].depth, turns[needs->items[j]].depth + 1);
    }
    return turns;
}

/* How many of the first turns could be joined. */
static size_t count_alike(const struct turn *turns, size_t count, size_t most)
{
    size_t alike = 1;

    while (alike < HPU_MIN(count, most) && turns[alike].depth == turns->depth &&
           turns[alike].kind == turns->kind)
        alike++;
    return alike;
}

/* A kind gets one more program, for as many calls as ever come together. */
static void make_versions(const struct hpu_tune *tune, struct hpu_plan_kinds *kinds,
                          const struct turn *turns, size_t count, size_t copies)
{
    size_t *widest = hpu_alloc(kinds->count, sizeof *widest);

    for (size_t i = 0, alike; i < count; i += alike) {
        alike = count_alike(&turns[i], count - i, copies);
        widest[turns[i].kind] = HPU_MAX(widest[turns[i].kind], alike);
    }
    for (size_t i = 0; i < kinds->count; i++)
        hpu_plan_kind_join(tune, &kinds->items[i], widest[i]);
    hpu_free(widest);
}

uint64_t hpu_plan_replay_joined(const struct hpu_tune *tune, const struct hpu_plan_sample *sample,
                                struct hpu_plan_kinds *kinds, size_t copies)
{
    struct turn *turns = list_turns(sample, kinds);
    const struct hpu_plan_call **calls = hpu_alloc(sample->count, sizeof(struct hpu_plan_call *));
    struct board board = board_new(tune);
    struct hpu_program filled = {0};

    if (copies > 1)
        hpu_sort(turns, sample->count, sizeof *turns, compare_turns);
    make_versions(tune, kinds, turns, sample->count, copies);
    for (size_t i = 0; i < sample->count; i++)
        calls[i] = &sample->calls[turns[i].call];
    for (size_t i = 0; i < sample->count;) {
        const struct hpu_plan_version *version = hpu_plan_kind_version(
            &kinds->items[turns[i].kind], count_alike(&turns[i], sample->count - i, copies));

        if (version && (version->changed || version->copies > 1)) {
            hpu_plan_version_fill(version, &tune->model.machine.heap, &calls[i], &filled);
            send_program(&board, &filled);
            i += version->copies;
        } else {
            send_program(&board, &calls[i++]->program);
        }
    }
    hpu_program_fini(&filled);
    hpu_free(calls);
    hpu_free(turns);
    return finish(&board);
}
