/* The sample's calls by kind, and the programs that optimising and joining make of each. */
#pragma once

#include "clients/tune/plan/sample.h"

/* So many calls of a kind as one optimised program. */
struct hpu_plan_version {
    size_t copies;
    struct hpu_program program;
    struct hpu_plan_list sources, destinations; /* The places that its templates name, ascending. */
    bool changed;                               /* By the optimiser. */
};

struct hpu_plan_kind {
    const struct hpu_plan_call *example;
    uint64_t own;                /* Of all its calls. */
    char name[HPU_LABEL_SIZE];   /* Its operation's; empty if that is not known. */
    struct hpu_program template; /* The example, with its operands as templates. */
    size_t most_copies;          /* That may be joined; 0 if it is left as it is. */
    struct hpu_plan_version *versions;
    size_t version_count, version_capacity;
};

struct hpu_plan_kinds {
    struct hpu_plan_kind *items; /* Those that took longest come first. */
    size_t count, capacity;
    size_t *of_call;
};

/* Each kind gets its version of one copy, or else is left as it is, with a warning. */
void hpu_plan_kinds_find(struct hpu_tune *tune, const struct hpu_plan_sample *sample,
                         struct hpu_plan_kinds *kinds);
void hpu_plan_kinds_fini(struct hpu_plan_kinds *kinds);

/* Makes a version of this many copies, or of as many as a board takes, unless there is one. */
void hpu_plan_kind_join(const struct hpu_tune *tune, struct hpu_plan_kind *kind, size_t copies);
/* The largest version of at most so many copies; NULL if there is none. */
const struct hpu_plan_version *hpu_plan_kind_version(const struct hpu_plan_kind *kind,
                                                     size_t copies);

/* Fills the version's templates with the operands of its `copies` calls. */
void hpu_plan_version_fill(const struct hpu_plan_version *version, const struct hpu_heap *heap,
                           const struct hpu_plan_call *const *calls, struct hpu_program *filled);
