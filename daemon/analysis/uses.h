/* What a board's time is used for: the parts of `throughput`. docs/throughput.md defines them. */
#pragma once

#include "hpu/model/batch.h"

/* Stored in this order. */
enum hpu_use {
    HPU_USE_IDLE,
    HPU_USE_TIMEOUT,
    HPU_USE_WAITING,
    HPU_USE_EMPTY,
    HPU_USE_USEFUL,
    HPU_USE_UNKNOWN, /* An IOp is open, and the trace does not show what the PBS unit does. */
    HPU_USES,
};

struct hpu_uses {
    uint64_t time[HPU_USES];
};

const char *hpu_use_name(enum hpu_use use);

uint64_t hpu_uses_total(const struct hpu_uses *uses);
void hpu_uses_add(struct hpu_uses *into, const struct hpu_uses *other);
/* In the same proportions, and with exactly this total unless it has none. */
struct hpu_uses hpu_uses_fitted(const struct hpu_uses *uses, uint64_t total);

/* The useful part of so many cycles of a batch's run, rounded down. */
static inline uint64_t hpu_useful_cycles(uint64_t cycles, uint64_t size, uint64_t capacity)
{
    return size >= capacity ? cycles
                            : cycles / capacity * size + cycles % capacity * size / capacity;
}
