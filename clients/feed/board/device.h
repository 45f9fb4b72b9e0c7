/* --device: turns a board's trace ring into a live stream. */
#pragma once

#include "clients/feed/delivery.h"
#include "clients/feed/input.h"

struct hpu_device_options {
    const char *path;
    uint64_t offset, ring_size; /* HPU_NONE for the V80's, or for all of a regular file. */
    bool backlog;
    bool wait; /* Without limit, for a device that cannot be read at the start. */
};

/* Polls the ring until a stop is requested. The caller closes the delivery. */
int hpu_device_follow(const struct hpu_device_options *options, const struct hpu_feed *feed,
                      struct hpu_delivery *delivery, struct hpu_error *err);
