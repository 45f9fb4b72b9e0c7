/* Answers the page's questions, as in ask/iops?stream=fpga0&by=label. Any thread may call this. */
#pragma once

#include "clients/common/http.h"
#include "clients/query/report/gain.h"
#include "clients/query/serve/calls.h"

struct hpu_asking {
    struct hpu_request base; /* What the command line gives to every question. */
    struct hpu_list served;  /* The streams; all, if it is empty. */
    const struct hpu_gain_options *gain;
    struct hpu_daemon_calls calls;
    pthread_mutex_t optimizer; /* One search runs at a time. */
};

/* Fills the empty `json`. The options are those of the connection's request. */
int hpu_asking_answer(struct hpu_asking *asking, struct MHD_Connection *connection,
                      const char *command, struct hpu_buf *json, struct hpu_error *err);
