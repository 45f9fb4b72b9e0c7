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

struct hpu_traced_iop {
    uint64_t number, instructions; /* The caller gives these. */
    struct hpu_program program;
    bool own_order;
};

/* The same for several, in ascending order, whose events all lie in the range of `subject`. */
int hpu_traced_programs(struct hpu_client *client, const struct hpu_request *subject,
                        struct hpu_traced_iop *iops, size_t count, struct hpu_error *err);
