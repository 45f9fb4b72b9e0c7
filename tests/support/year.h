/* A year of a board's work, dated by clock marks and fed flat out. */
#pragma once

#include <stdint.h>

/* Each hour of 2025 runs `iops` IOps of a workload, and one in January is slow. Checks that disk
 * and memory stay flat, that `history` has every hour and finds that IOp, and that `explain` says
 * of it what it said before it was pruned. */
void live_a_year(uint64_t retain_mib, const char *workload, uint64_t iops);
