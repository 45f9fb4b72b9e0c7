/* The writer's half of the protocol. */
#pragma once

#include "daemon/server/connection.h"

/* Acts on the connection's message. A failure closes the connection. */
int hpu_ingest_message(struct hpu_connection *connection, struct hpu_error *err);

/* Sends the acknowledgement that is due, unless the writer has yet to take an earlier one. */
void hpu_ingest_report(struct hpu_connection *connection);

/* Back-pressure. A writer with nothing in the recorder's queue never waits for the others. */
bool hpu_ingest_must_wait(const struct hpu_connection *connection);

/* The writer will send no more. Returns whether an acknowledgement is still to come. */
bool hpu_ingest_input_ended(struct hpu_connection *connection);

void hpu_ingest_detach(struct hpu_connection *connection);
