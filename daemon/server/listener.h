/* The listening socket: systemd's, or one of our own. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct hpu_listener {
    int fd;           /* The caller closes it. */
    const char *path; /* Borrowed; NULL if the socket is systemd's. */
    ino_t inode;
};

/* Replaces a stale socket, and refuses a live one. */
int hpu_listener_open(struct hpu_listener *listener, const char *path, struct hpu_error *err);

/* Removes the socket's name, if that is still ours. */
void hpu_listener_unlink(const struct hpu_listener *listener);
