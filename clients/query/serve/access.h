/* Who is served. Any user of this machine can reach a port on loopback, and so can any page in a
 * browser here, by a name of its own that resolves to loopback. The token keeps out both, and the
 * check of the Host header is a second guard against such pages. */
#pragma once

#include "base/error.h"

#define HPU_SECRET_DIGITS 32

struct hpu_secret {
    char text[HPU_SECRET_DIGITS + 1]; /* 128 random bits, in hexadecimal. */
};

int hpu_secret_make(struct hpu_secret *secret, struct hpu_error *err);

/* What follows /TOKEN in the path; NULL if it starts with anything else. */
const char *hpu_access_path(const struct hpu_secret *token, const char *path);

/* Whether a Host header names loopback. Any port will do, since a tunnel has its own. */
bool hpu_access_host(const char *host);
