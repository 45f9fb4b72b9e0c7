/* hputrace-mockup --cluster: several boards, each with an output of its own. */
#pragma once

#include <signal.h>

#include "clients/mockup/options.h"

/* Once `*interrupted` is set, the IOps under way finish flat out. */
int hpu_mockup_run_cluster(struct hpu_mockup_options *options,
                           const volatile sig_atomic_t *interrupted, struct hpu_error *err);
