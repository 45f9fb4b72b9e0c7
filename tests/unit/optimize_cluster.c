/* The optimiser on several boards. Results are compared by running the programs on numbers. */
#include "base/random.h"
#include "hpu/optimize/cluster.h"
#include "tests/support/harness.h"
#include "tests/support/numeric.h"

SUITE(optimize_cluster);

#define TRANSFERS 6

static void assert_same_results(const struct hpu_program *before, const struct hpu_program *after,
                                const struct hpu_hardware *machine, uint64_t seed)
{
    const struct numeric_call call = {.seed = seed, .source = -1, .destination = -1};

    cr_assert_eq(numeric_run(before, machine, call), numeric_run(after, machine, call), "seed %ju",
                 (uintmax_t)seed);
}

/* Board 0 sends the odd flags and waits for the even ones, and board 1 the reverse. */
static struct hpu_program random_part(uint64_t *seed, const struct hpu_hardware *machine,
                                      unsigned board)
{
    struct hpu_program work =
        numeric_random_program(seed, machine, 20 + hpu_random_below(seed, 40));
    struct hpu_program part = {0};
    unsigned flag = 1;

    for (size_t i = 0; i < work.count; i++) {
        for (; flag <= TRANSFERS &&
               (i + 1 == work.count || hpu_random_below(seed, work.count) < TRANSFERS);
             flag++) {
            const unsigned slot = flag % 4 % (unsigned)machine->heap.size;

            if (flag % 2 != board) {
                hpu_program_append(
                    &part, hpu_word_transfer(HPU_OP_NOTIFY, !board, flag, HPU_MEMORY_HEAP, slot));
            } else {
                hpu_program_append(
                    &part, hpu_word_transfer(HPU_OP_LD_B2B, 1, flag, HPU_MEMORY_HEAP, slot));
                hpu_program_append(&part,
                                   hpu_word_transfer(HPU_OP_WAIT, 1, flag, HPU_MEMORY_HEAP, slot));
            }
        }
        if (!hpu_insn_is_transfer(work.words[i]))
            hpu_program_append(&part, work.words[i]);
    }
    hpu_program_fini(&work);
    return part;
}

struct witness {
    const struct hpu_hardware *machine;
    uint64_t seed, expected, seen, wrong;
};

/* Sees every candidate, and not only the one that would have won. */
static uint64_t witness_candidate(void *context, const struct hpu_program *candidate,
                                  uint64_t *work)
{
    struct witness *witness = context;

    *work += candidate->count;
    witness->wrong += numeric_run(candidate, witness->machine,
                                  (struct numeric_call){.seed = witness->seed,
                                                        .source = -1,
                                                        .destination = -1}) != witness->expected;
    return UINT32_MAX - witness->seen++;
}

Test(optimize_cluster, work_that_crosses_transfers_gives_the_same_results)
{
    uint64_t seen = 0;

    for (uint64_t seed = 0; seed < 200; seed++) {
        struct hpu_model_config model = hpu_model_defaults();
        uint64_t state = seed;

        model.machine = numeric_random_hardware(&state);

        struct hpu_program input = random_part(&state, &model.machine, seed % 2);
        struct witness witness = {
            .machine = &model.machine,
            .seed = seed,
            .expected =
                numeric_run(&input, &model.machine,
                            (struct numeric_call){.seed = seed, .source = -1, .destination = -1})};
        const struct hpu_optimize_options options = {&model,
                                                     .effort = 0.02,
                                                     .seed = seed,
                                                     .context = &witness,
                                                     .judge = witness_candidate,
                                                     .crossing = seed / 2 % 2 ? HPU_CROSS_EARLY
                                                                              : HPU_CROSS_FREELY};
        struct hpu_optimized result;
        struct hpu_error err;

        cr_assert_eq(hpu_optimize(&input, &options, &result, &err), 0, "seed %ju: %s",
                     (uintmax_t)seed, err.message);
        cr_assert_eq(witness.wrong, 0, "seed %ju", (uintmax_t)seed);
        seen += witness.seen;
        hpu_program_fini(&result.program);
        hpu_program_fini(&input);
    }
    cr_assert_gt(seen, 2000);
}

/* Two boards, word by word, with a buffer each. Bit f of `blocking` says whether a WAIT for flag f
 * comes before its notice. */
static bool finishes(const struct hpu_cluster_program *set, uint64_t blocking)
{
    struct {
        size_t next, buffered;
        uint64_t unsent, noticed;
    } boards[2] = {0};

    for (size_t turn = 0; turn < 4000; turn++) {
        const struct hpu_program *own = &set->boards[turn % 2].program;
        __typeof__(*boards) *board = &boards[turn % 2];
        bool sends = board->next == own->count;
        const uint32_t word = sends ? 0 : own->words[board->next];
        const uint64_t flag = UINT64_C(1) << hpu_insn_get(word, HPU_FIELD_TRANSFER_FLAG);

        if (hpu_insn_opcode(word) == HPU_OP_WAIT) {
            sends = board->buffered > 10 && (blocking | ~board->noticed) & flag;
            board->next += (board->noticed & flag) != 0;
        } else if (!sends) {
            board->next++;
            board->unsent |= hpu_insn_opcode(word) == HPU_OP_NOTIFY ? flag : 0;
            sends = hpu_insn_opcode(word) != HPU_OP_LD_B2B && ++board->buffered == 256;
        }
        if (sends) {
            boards[1 - turn % 2].noticed |= board->unsent;
            board->buffered = 0;
        }
    }
    return boards[0].next == set->boards[0].program.count &&
           boards[1].next == set->boards[1].program.count;
}

Test(optimize_cluster, random_clusters_keep_their_results_and_are_never_slower)
{
    unsigned faster = 0, finishing = 0;

    for (uint64_t seed = 0; seed < 30; seed++) {
        const struct hpu_model_config model = hpu_model_defaults();
        struct hpu_cluster_config config = hpu_cluster_config_of(&model);
        struct hpu_cluster_program input = {.count = 2};
        struct hpu_optimized_cluster result;
        struct hpu_cluster_timing before, after;
        struct hpu_error err;
        uint64_t state = seed;

        for (unsigned id = 0; id < input.count; id++) {
            config.machines[id] = numeric_random_hardware(&state);
            config.machines[id].params.freq_mhz = 400;
            input.boards[id].program = random_part(&state, &config.machines[id], id);
        }
        cr_assert_eq(hpu_optimize_cluster(&input, &config,
                                          &(struct hpu_optimize_options){
                                              .keep_registers = seed % 5 == 0, .effort = 0.05},
                                          &result, &err),
                     0, "seed %ju: %s", (uintmax_t)seed, err.message);
        cr_assert_eq(hpu_cluster_time(&config, &input, &before, &err), 0);
        cr_assert_eq(hpu_cluster_time(&config, &result.program, &after, &err), 0);
        cr_assert_leq(after.span, before.span);
        cr_assert_eq(after.span, result.after.span);
        for (uint64_t blocking = 0; blocking < 256; blocking++)
            cr_assert_geq(finishes(&result.program, blocking), finishes(&input, blocking),
                          "seed %ju", (uintmax_t)seed);
        finishing += finishes(&input, 0);
        faster += after.span < before.span;
        for (unsigned id = 0; id < input.count; id++)
            assert_same_results(&input.boards[id].program, &result.program.boards[id].program,
                                &config.machines[id], seed);
        hpu_cluster_program_fini(&result.program);
        hpu_cluster_program_fini(&input);
    }
    cr_assert(faster > 10 && finishing > 5, "%u, %u", faster, finishing);
}
