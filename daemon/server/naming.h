/* The query `names`: it changes the catalogue if asked to, and lists it. A thread saves the change,
 * so that the loop never waits for the disk, and one change follows another. */
#pragma once

#include <pthread.h>

#include "daemon/answer/answer.h"
#include "daemon/server/streams.h"

/* The caller sets the first four fields, and leaves the rest zero. */
struct hpu_naming {
    struct hpu_streams *streams;
    uid_t user;
    int wake_fd; /* An eventfd, which is written when the disk has answered. */
    struct hpu_answer answer;

    uint64_t awaited_job;
    struct hpu_catalogue *changed; /* Held while the thread runs. */
    pthread_t thread;
    atomic_bool saved;
    bool failed;
    struct hpu_error error;
};

/* Sends the recorder what has arrived, so that the list has the operations of those IOps. */
void hpu_naming_prepare(struct hpu_naming *naming);
/* Call it until it returns true. `answer` then has its table, unless it has `failed`. */
bool hpu_naming_advance(struct hpu_naming *naming);
