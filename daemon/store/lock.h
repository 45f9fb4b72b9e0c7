/* A daemon's claim on the directory of streams. The lock is on the directory itself, so that taking
 * it needs no room on the disk; but a directory can be removed, and another made in its place. */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

struct hpu_lock {
    const char *data_dir; /* Borrowed. */
    char *directory;      /* Of the streams; NULL until it is taken. */
    bool durable;
    int fd;
    atomic_bool lost; /* What is at that path is not this daemon's. */
};

/* Makes the directory if need be. The caller releases `lock` even on failure. */
int hpu_lock_take(struct hpu_lock *lock, const char *data_dir, bool durable, struct hpu_error *err);
void hpu_lock_release(struct hpu_lock *lock);

/* Whether the locked directory is still at its path. */
bool hpu_lock_holds(const struct hpu_lock *lock);
/* When it is not: takes a new one there, unless another daemon has that or has left streams in it.
 */
int hpu_lock_renew(struct hpu_lock *lock, struct hpu_error *err);
