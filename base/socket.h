/* Where the daemon's socket is, and how to reach it. */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "base/error.h"

#define HPU_SYSTEM_SOCKET "/run/hputrace/hputrace.sock"
#define HPU_SOCKET_HELP "the daemon's socket (default: $HPUTRACE_SOCKET, the user's, the system's)"

enum hpu_socket_side { HPU_SOCKET_CLIENT, HPU_SOCKET_SERVER };

/* `given`, else $HPUTRACE_SOCKET, else hputrace.sock in $XDG_RUNTIME_DIR (for a client, only if it
 * exists or the system's does not), else the system's. It may be written in `room`. */
const char *hpu_socket_choose(const char *given, enum hpu_socket_side side, char room[PATH_MAX]);
/* The same, which the caller frees. */
char *hpu_socket_path(const char *given, enum hpu_socket_side side);

/* Fails on a path that the kernel would cut short. */
int hpu_socket_address(const char *path, struct sockaddr_un *address, struct hpu_error *err);

/* Returns a blocking descriptor. The fault is NO_DAEMON if nothing listens there. */
int hpu_socket_connect(const char *path, struct hpu_error *err);

/* Likewise, but gives a daemon that has just been started a moment to listen. */
int hpu_socket_connect_patiently(const char *path, struct hpu_error *err);
/* Checks in that way that there is a daemon at the socket that a client would choose. */
int hpu_socket_await(const char *given, struct hpu_error *err);

/* Sends all of it, without raising SIGPIPE. Returns -1 and leaves errno on failure. */
int hpu_socket_send(int fd, const void *bytes, size_t size);
