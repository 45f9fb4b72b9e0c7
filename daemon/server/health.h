/* Whether a stream is running, and if it is not, whose fault that is: the board's or the feed's. */
#pragma once

#include "daemon/server/stream.h"

enum hpu_stream_state hpu_health_of(const struct hpu_stream *stream);
const char *hpu_health_name(enum hpu_stream_state state);

/* Whether its writer has missed its heartbeats for so long that it counts as lost. */
bool hpu_health_is_silent(const struct hpu_stream *stream, uint64_t now_ns);

/* Logs a stall, with what each unit is stuck on, and its end. */
void hpu_health_log_change(struct hpu_stream *stream);
