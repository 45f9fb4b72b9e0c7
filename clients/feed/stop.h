/* SIGINT and SIGTERM ask the feed to finish its stream in good order. A second one kills it. */
#pragma once

#include "base/error.h"

void hpu_stop_on_signals(void);
bool hpu_stop_requested(void);
/* Fails if a stop has been requested. */
int hpu_stop_check(struct hpu_error *err);
