/* Whether a stream is running, and if it is not, whose fault that is: the board's or the feed's. */
#pragma once

#include "daemon/server/stream.h"

enum hpu_stream_state hpu_health_of(const struct hpu_stream *stream);
const char *hpu_health_name(enum hpu_stream_state state);

/* Logs a stall, with what each unit is stuck on, and its end. */
void hpu_health_log_change(struct hpu_stream *stream);
