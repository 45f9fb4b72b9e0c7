/* Generated workloads: programs dealt in a seeded order, with operands at random addresses. */
#pragma once

#include "hpu/model/workload.h"

/* Fills an empty workload. `name` is add, cmp, mul, div or mix. A width of 0 means 16 bits, or
 * several widths for mix. */
int hpu_workload_generate(struct hpu_workload *workload, const char *name, uint64_t bits,
                          uint64_t seed, struct hpu_error *err);
