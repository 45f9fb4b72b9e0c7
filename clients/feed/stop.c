#include "clients/feed/stop.h"

#include <signal.h>

static volatile sig_atomic_t requested;

static void request(int signal)
{
    (void)signal;
    requested = 1;
}

void hpu_stop_on_signals(void)
{
    struct sigaction action = {.sa_handler = request, .sa_flags = (int)SA_RESETHAND};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool hpu_stop_requested(void)
{
    return requested;
}

int hpu_stop_check(struct hpu_error *err)
{
    return requested ? hpu_fail(err, "interrupted") : 0;
}
