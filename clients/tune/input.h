/* Turns a command's INPUT into a program. */
#pragma once

#include "clients/common/client.h"
#include "clients/tune/tune.h"
#include "hpu/compute/executor.h"
#include "hpu/compute/recognize.h"

enum hpu_tune_order {
    HPU_ORDER_FILE,
    HPU_ORDER_REFILL, /* The program's own. */
    HPU_ORDER_ISSUE,  /* One with the same results. */
};

struct hpu_tune_input {
    struct hpu_program_text listing; /* Not empty, and with no closing SYNC. */
    char *name;                      /* Owned. For messages: the path, or "IOp 3 of STREAM". */
    enum hpu_tune_order order;

    struct hpu_recognized recognized; /* Empty until it is `tried`. */
    bool tried;
    bool restored; /* Its @ operands were turned into templates. */

    /* Why it may be unsafe to load. */
    bool built_in_scalar; /* A constant may be a digit of one call's scalar. */
    bool shared_slots;    /* Operands overlapped, and were restored for such a call alone. */
    bool order_unknown;   /* The order of its sources is a guess. */

    /* The rest is of a captured IOp, which is always a complete one. */
    uint64_t iop;             /* HPU_NONE for a program file, like the next. */
    uint64_t measured;        /* Its span, in cycles. */
    struct hpu_params params; /* The stream's, as far as they were asked for. */
    bool overlapped;          /* Another IOp ran during that span. */
    bool neighbours_known;    /* Not so for an outlier, which outlives the events around it. */
};

/* Reads input number `index`, applies --operands, and warns of what a trace cannot give back. A
 * stream's clock, capacity and timeout become the model's, unless given. The caller finishes
 * `input` even on failure. */
int hpu_tune_input_load(struct hpu_tune *tune, size_t index, struct hpu_tune_input *input,
                        struct hpu_error *err);
void hpu_tune_input_fini(struct hpu_tune_input *input);

/* Fills `recognized`, unless that has been done. */
void hpu_tune_input_recognize(const struct hpu_tune *tune, struct hpu_tune_input *input);
/* Turns the @ operands of a known operation into templates. Other programs stay as they are. */
void hpu_tune_input_restore(struct hpu_tune *tune, struct hpu_tune_input *input);

/* Errors name the input and the place. */
int hpu_tune_input_executor(const struct hpu_tune *tune, const struct hpu_tune_input *input,
                            struct hpu_executor *executor, struct hpu_error *err);

/* Says, in a file's comment, why `program` is not safe to load, and returns whether that is so.
 * `input` is what it was made from, or NULL. */
bool hpu_tune_put_dangers(const struct hpu_program *program, const struct hpu_tune_input *input,
                          struct hpu_buf *comment);
/* Says that, or else how to load it. Returns whether it is safe to. */
bool hpu_tune_put_loading(const struct hpu_program *program, const struct hpu_tune_input *input,
                          struct hpu_buf *comment);

/* The part of loading that asks a daemon. */
int hpu_tune_input_recover(struct hpu_tune *tune, struct hpu_tune_input *input,
                           struct hpu_error *err);

/* The daemon that has the --file or the --stream. */
struct hpu_tune_source {
    struct hpu_private daemon;
    struct hpu_client client;
    struct hpu_request iops; /* Lists them all. */
    const char *name;        /* For messages. */
};

/* The caller closes it even on failure. */
int hpu_tune_source_open(const struct hpu_tune *tune, struct hpu_tune_source *source,
                         struct hpu_error *err);
void hpu_tune_source_close(struct hpu_tune_source *source);
/* Those that an IOp ran under, as far as the command needs them. */
int hpu_tune_source_params(const struct hpu_tune *tune, struct hpu_tune_source *source,
                           uint64_t iop, struct hpu_params *params, struct hpu_error *err);
/* Makes them the model's, unless given. `name` says whose they are. */
int hpu_tune_adopt_params(struct hpu_tune *tune, const struct hpu_params *own, const char *name,
                          struct hpu_error *err);
