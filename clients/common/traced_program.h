/* Gives a captured IOp's program back, from the daemon's listing of its events. */
#pragma once

#include "clients/common/client.h"
#include "hpu/program/program.h"

/* `subject` names the stream and a complete IOp, which has this many instructions. The program has
 * no SYNC, and the caller finishes it. It is in its own order if the trace shows that, and else in
 * Issue order, which gives the same results. */
int hpu_traced_program(struct hpu_client *client, const struct hpu_request *subject,
                       uint64_t instructions, struct hpu_program *program, bool *own_order,
                       struct hpu_error *err);
