/* --follow: turns the directory that upstream's mockup keeps rewriting into a live stream. */
#pragma once

#include "clients/feed/delivery.h"
#include "clients/feed/input.h"

/* Feeds each version of each trace once it is finished, until a stop is requested. */
int hpu_follow(const struct hpu_feed *feed, struct hpu_delivery *delivery, const char *directory,
               struct hpu_error *err);
