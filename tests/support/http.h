/* A bare HTTP client, for our servers on 127.0.0.1. */
#pragma once

#include "tests/support/harness.h"

/* Sends the text as it is, and returns the connection. */
int http_send(unsigned port, const char *request);
/* Reads until the server hangs up, and closes the connection. */
const char *http_read(int fd);
