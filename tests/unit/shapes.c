/* A shape that is recognised must be the one that would have been worked out. */
#include "daemon/history/shapes.h"
#include "base/random.h"
#include "tests/support/harness.h"

SUITE(shapes);

/* So few registers and slots that many programs differ only in their order, or in which addresses
 * are the same. */
static uint32_t random_word(uint64_t *seed, unsigned first_slot)
{
    const uint64_t bits = hpu_random(seed);
    const unsigned a = bits & 1, b = bits >> 1 & 1, c = bits >> 2 & 1;

    switch ((bits >> 8) % 5) {
    case 0:
    case 1:
        return hpu_word_memory(HPU_OP_LD, a, first_slot + b);
    case 2:
        return hpu_word_memory(HPU_OP_ST, a, first_slot + b);
    case 3:
        return hpu_word_arith(HPU_OP_SUB, a, b, c, 0);
    default:
        return c ? hpu_word_scalar(HPU_OP_ADDS, a, b, a) : hpu_word_pbs(a, b, 1);
    }
}

Test(shapes, are_those_of_the_dataflow_whatever_came_before)
{
    struct hpu_shapes shapes = {0};
    struct hpu_dataflow graph = {0};
    uint64_t seed = 1;
    size_t wrong = 0;

    for (unsigned round = 0; round < 200000; round++) {
        const size_t count = 1 + round / 40000;
        uint32_t words[5];

        for (size_t i = 0; i < count; i++)
            words[i] = random_word(&seed, round % 1000);
        hpu_dataflow_build(&graph, words, count);

        const struct hpu_shape found = hpu_shapes_find(&shapes, words, count, NULL);
        const struct hpu_shape expected = hpu_dataflow_shape(&graph);
        wrong += found.fingerprint != expected.fingerprint || found.family != expected.family;
    }
    cr_assert_eq(wrong, 0);
    hpu_shapes_fini(&shapes);
    hpu_dataflow_fini(&graph);
}
