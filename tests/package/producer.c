/* A user's program: sends one load that takes 500 cycles. */
#include <hputrace.h>
#include <stdio.h>

#define LOAD 0x80000000

int main(void)
{
    const struct hputrace_event events[] = {
        {.time = 100, .word = LOAD, .kind = HPUTRACE_REFILL},
        {.time = 200, .word = LOAD, .kind = HPUTRACE_ISSUE},
        {.time = 700, .word = LOAD, .kind = HPUTRACE_RETIRE},
    };
    struct hputrace *trace = hputrace_new("linked");
    int failed = hputrace_open(trace) < 0 || hputrace_events(trace, events, 3) < 0 ||
                 hputrace_close(trace) < 0;

    if (failed)
        fprintf(stderr, "%s\n", hputrace_error(trace));
    hputrace_free(trace);
    return failed;
}
