/* starved-host STREAM NTH COUNT NEVER-WAIT: times 3,001 spans while COUNT allocations fail, from
 * the NTH on. A run of failures ends at the close. Prints how many failed, and how it ended. */
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "clients/lib/hputrace.h"

static atomic_long passing, failing, failed;

static bool fails(void)
{
    if (passing-- > 0 || failing-- <= 0)
        return false;
    failed++;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, parameters, arguments)      \
    type __real_##name parameters;                            \
    type __wrap_##name parameters;                            \
    type __wrap_##name parameters                             \
    {                                                         \
        return fails() ? (failure) : __real_##name arguments; \
    }

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, vasprintf, -1, (char **out, const char *format, va_list rest), (out, format, rest))
/* NOLINTEND(bugprone-macro-parentheses) */

/* They fill more than one block of the outbox. */
static void time_spans(struct hputrace *trace)
{
    hputrace_batch_begin(trace);
    for (int i = 0; i < 1500; i++) {
        hputrace_begin(trace, "outer");
        hputrace_begin(trace, "inner");
        hputrace_end(trace);
        hputrace_end(trace);
    }
    hputrace_batch_end(trace, 1);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    passing = strtol(argv[2], NULL, 10);
    failing = strtol(argv[3], NULL, 10);

    struct hputrace *trace = hputrace_new_spans(argv[1]);
    const bool opened = hputrace_set_socket(trace, getenv("HPUTRACE_SOCKET")) == 0 &&
                        hputrace_set(trace, HPUTRACE_NEVER_WAIT, *argv[4] == '1') == 0 &&
                        hputrace_open(trace) == 0;

    time_spans(trace);
    if (strtol(argv[3], NULL, 10) > 1)
        failing = 0;

    const bool closed = opened && hputrace_close(trace) == 0;
    printf("%ld %s\n", (long)failed,
           closed   ? "closed"
           : opened ? hputrace_error(trace)
                    : "unopened");
    hputrace_free(trace);
    return 0;
}
