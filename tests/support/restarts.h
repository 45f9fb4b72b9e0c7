/* A board that runs while its feed and the daemon are stopped, killed and started at random. */
#pragma once

#include "base/util.h"

/* Each round has its own seed, counting from `first_seed`, and its own ring and stream. */
void live_through_restarts(uint64_t first_seed, uint64_t rounds);
