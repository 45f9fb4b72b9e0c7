/* Names for IOps that have no label of their own. Nothing here does I/O.
 *
 * A name shows on the streams that its author may change, so nobody relabels another user's. */
#pragma once

#include "daemon/history/periods.h"
#include "hpu/event.h"
#include "proto/pack.h"
#include "proto/unpack.h"

#define HPU_NAME_LIMIT 16384
#define HPU_ANY_STREAM HPU_NONE /* The `user` of a name from root or the daemon's user. */

/* Stored as these numbers. */
enum hpu_name_source {
    HPU_NAME_GIVEN,    /* For a fingerprint, outright. It overrules the others. */
    HPU_NAME_PROGRAM,  /* From a program, which has this fingerprint. */
    HPU_NAME_TEMPLATE, /* From a program that takes a scalar, and so has any of its family's. */
    HPU_NAME_COMPUTED, /* Only ever listed; see computed.h. */
    HPU_NAME_SOURCES,
};

struct hpu_name {
    uint64_t fingerprint; /* A template's is its family. */
    uint64_t family;      /* HPU_NONE if the name was given. */
    uint64_t user;
    enum hpu_name_source source;
    char label[HPU_LABEL_SIZE];
};

/* Queries on other threads read it, so it changes only before it is shared. */
struct hpu_catalogue {
    struct hpu_name *names; /* By fingerprint, once it is settled. */
    size_t count, capacity;
    size_t holders; /* Only the loop takes and releases it. */
};

/* With one holder. NULL gives an empty one. */
struct hpu_catalogue *hpu_catalogue_copy(const struct hpu_catalogue *original);
struct hpu_catalogue *hpu_catalogue_hold(struct hpu_catalogue *catalogue);
void hpu_catalogue_release(struct hpu_catalogue *catalogue); /* Takes NULL too. */

void hpu_catalogue_add(struct hpu_catalogue *catalogue, const struct hpu_name *name);
/* After changes: sorts it and drops repeats. */
void hpu_catalogue_settle(struct hpu_catalogue *catalogue);

/* What such an IOp is called in a stream of `owner`: its label, else the one name that fits it,
 * else its operation, which may be "". `catalogue` may be NULL. */
const char *hpu_catalogue_find(const struct hpu_catalogue *catalogue, uint64_t owner,
                               struct hpu_iop_kind kind);

/* A program of another name whose IOps cannot be told from this one's; NULL if there is none, or if
 * a given name decides between them. */
const struct hpu_name *hpu_catalogue_rival(const struct hpu_catalogue *catalogue,
                                           const struct hpu_name *name);

/* The whole of its file, which docs/development/capture.md describes. */
void hpu_catalogue_pack(struct hpu_buf *file, const struct hpu_catalogue *catalogue);
/* Into an empty one. */
int hpu_catalogue_unpack(const struct hpu_buf *file, struct hpu_catalogue *catalogue,
                         struct hpu_error *err);
