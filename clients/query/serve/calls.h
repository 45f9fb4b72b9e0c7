/* The connections to the daemon, one for each question in progress. Their number is bounded, and
 * each is cut when its browser leaves or its time is up, which ends the daemon's work on it. */
#pragma once

#include <pthread.h>

#include "clients/common/client.h"

#define HPU_DAEMON_CALL_LIMIT 16

struct hpu_daemon_call {
    bool taken;
    int browser; /* Borrowed. */
    int daemon;  /* A copy of the client's descriptor, which that may close at any time; or -1. */
    uint64_t deadline_ns;
    bool overdue;
    struct hpu_client client;
};

struct hpu_daemon_calls {
    const char *socket;
    pthread_mutex_t lock; /* For all below but the clients. */
    bool ending;
    struct hpu_daemon_call calls[HPU_DAEMON_CALL_LIMIT];
};

/* NULL on failure. */
struct hpu_daemon_call *hpu_daemon_call_open(struct hpu_daemon_calls *calls, int browser,
                                             struct hpu_error *err);
/* Returns `status`. If that is a failure and the call was cut for its length, `err` says so. */
int hpu_daemon_call_close(struct hpu_daemon_calls *calls, struct hpu_daemon_call *call, int status,
                          struct hpu_error *err);

/* Cuts those that are abandoned or overdue. With `ending`, cuts all and allows no more. */
void hpu_daemon_calls_tend(struct hpu_daemon_calls *calls, bool ending);
