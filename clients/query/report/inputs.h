/* The words that make a command which the page suggests read what the page read, in the same way.
 * Each list is flat: an option, its value, the next option. */
#pragma once

#include "base/json_writer.h"
#include "clients/query/cli/session.h"

/* An object with the stream's `name`, and its `options`: where it is, how its file is read, and
 * the parameters that were given. */
void hpu_page_put_input(struct hpu_json_writer *json, const struct hpu_session *session,
                        const char *name);

/* The member `filters`, for a command that lists the spans of one name. */
void hpu_page_put_filters(struct hpu_json_writer *json, const struct hpu_request *request);
