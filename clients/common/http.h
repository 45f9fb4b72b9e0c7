/* What our HTTP servers need around libmicrohttpd. */
#pragma once

#include <microhttpd.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/error.h"

enum hpu_http_reach { HPU_HTTP_ANYWHERE, HPU_HTTP_LOOPBACK };

/* Returns a listening socket, or -1. The address is HOST:PORT, [IPv6]:PORT, or :PORT for every
 * interface. */
int hpu_http_listen(const char *address, enum hpu_http_reach reach, struct hpu_error *err);

/* Such as "http://127.0.0.1:80", which the caller frees. With port 0, this is how one learns the
 * port. */
char *hpu_http_origin(int fd);

bool hpu_http_is_loopback(const struct sockaddr *address);

/* Blocks the signals that end a server, also in threads that start later, and returns them. */
sigset_t hpu_http_block_endings(void);
