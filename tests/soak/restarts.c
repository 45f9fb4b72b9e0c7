#include "tests/support/restarts.h"

#include <stdlib.h>

#include "tests/support/harness.h"

TestSuite(restarts, .timeout = 3600, .fini = harness_fini);

/* SEED=N ROUNDS=1 plays one round again, though not with the same timing. */
Test(restarts, every_iop_is_counted_once_or_lies_in_a_gap)
{
    const char *seed = getenv("SEED"), *rounds = getenv("ROUNDS");

    live_through_restarts(seed ? strtoull(seed, NULL, 10) : 1,
                          rounds ? strtoull(rounds, NULL, 10) : 500);
}
