/* The processes and threads of a Chrome trace, numbered from 1. All zeros is an empty table. */
#pragma once

#include "clients/feed/profiles/profile.h"

#define HPU_THREAD_LIMIT 250000
#define HPU_THREAD_ID_SIZE 128 /* Of a pid or a tid, which may be any text. */

struct hpu_thread {
    uint32_t process; /* Its number; 0 if this is one. */
    uint32_t name;    /* From metadata, among the profile's names; */
    uint32_t device;  /* likewise, for a process that stands for a GPU. */
    uint32_t labels;  /* likewise, any process's. */
    uint32_t tracks[2];
    struct hpu_site site;
    uint32_t traits; /* Its own and its process's, once conventions.c has looked. */

    int64_t surplus_ends;           /* Its E events less its B events. */
    uint64_t first_link, last_link; /* The least and greatest of its spans'; 0 if none has one. */
    bool has_kernels;
    bool on_device; /* It has those, or other tasks of a GPU. */
    bool has_work;  /* It has a span that is not named and placed as clang's totals are. */

    /* Its latest X event, and how often one has contained its predecessor, less the reverse. */
    int64_t last_start, last_end, children_first;
    uint16_t last_rank;
};

struct hpu_threads {
    struct hpu_text_table keys; /* "PID" for a process; "PID\0TID" for a thread. */
    struct hpu_thread *at;
    size_t capacity;
    struct hpu_by_name taken; /* The names that tracks have. */
};

/* Adds it if it is new. Returns 0 at the limit. */
uint32_t hpu_threads_find(struct hpu_threads *threads, struct hpu_text pid, struct hpu_text tid);

/* The name of its track, or of the one for its asynchronous spans. No two are the same. */
uint32_t hpu_threads_track(struct hpu_threads *threads, struct hpu_profile *profile,
                           uint32_t thread, bool async);
void hpu_threads_fini(struct hpu_threads *threads);
