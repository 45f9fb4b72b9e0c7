/* On a board, batches overlap, and one that starts at once waits for its tables. So what a flush
 * saves is less than the wait that the fold infers, and a batch's service is not its cost. This
 * works out both, by replaying a window's batches through the model's pipeline. */
#pragma once

#include "daemon/explain/window.h"

/* All are HPU_NONE where the trace does not tell. */
struct hpu_batch_times {
    uint64_t cost;   /* The least time from its start to the next batch's. */
    uint64_t saving; /* How much sooner it would end if it had not waited for the timer. */
    uint64_t lead;   /* How long before its first Retire the next batch can be decided, at most. */
};

/* One for each of the window's batches, on either scheduler. The caller frees them. */
struct hpu_batch_times *hpu_batch_times_of(const struct hpu_window *window);
