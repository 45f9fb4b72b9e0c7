/* Stands in for the daemon where a test needs an answer that the real one would not give. */
#pragma once

#include "base/buf.h"
#include "tests/support/answer.h"

/* Listens on $HPUTRACE_SOCKET, in place of an earlier script, and answers every query with these
 * messages. They are JSON, with ` for ". Unless the last is `done` or `error`, it then hangs up. A
 * message with "repeat": N is sent N times, and `rows` are sent as a chunk. */
void script_answer(const char *const *messages);
#define SCRIPT(...) script_answer(ARGS(__VA_ARGS__))

/* The latest query, as msgpack-c prints it: {"type"=>"query", ...}. */
const char *scripted_query(void);

/* Appends one such message. Returns whether it ends an answer. */
bool script_pack(struct hpu_buf *out, const char *script);
