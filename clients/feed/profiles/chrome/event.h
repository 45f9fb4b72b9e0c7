/* One event of a Chrome trace: chrome.c reads it, and event.c adds what it means to the trace. */
#pragma once

#include "clients/feed/json/stencil.h"
#include "clients/feed/profiles/chrome/trace.h"

enum field {
    NAME,
    ID,
    CATEGORY,
    PID,
    TID,
    ARGUMENT,
    TASK_TYPE,
    TYPE,
    DETAIL,
    DEVICE,
    STEP,
    IN_STEP,
    FIELDS
};
enum slot { START = ID + 1, DURATION, THREAD_DURATION, CORRELATION }; /* After NAME and ID. */
enum presence { ABSENT, PRESENT, UNREADABLE };

struct hpu_chrome_event {
    struct hpu_stencil_values slots;
    uint32_t category, thread, type;
    uint32_t detail;  /* Unless it is in the slot. */
    uint32_t step;    /* Its number plus one, if it is a step by its arguments. */
    uint32_t in_step; /* Likewise, of the step that it says it belongs to. */
    uint8_t in_slot;  /* ID or DETAIL: the first to come has the slot that they share. */
    char phase;
    uint8_t has_start, has_duration, has_thread_duration;
    bool local_id;
    bool is_launch;
    bool is_wrapper; /* It is the object around the events. */
};

struct hpu_chrome_pass {
    struct hpu_trace *trace;
    struct hpu_profile *profile;
    struct hpu_json json;
    struct hpu_chrome_event event;
    const char *type_from;
    struct hpu_text name, id, detail; /* The event's, still escaped. */
    bool has_lengthless;              /* Events of a kind that makes no span. */
    struct hpu_buf fields[FIELDS];    /* Of one that was scanned, still escaped. */
    bool is_trace;                    /* It has had an event, or a list for them. */
};

/* Completes an event that was scanned, and accepts it. Returns 1 if it can serve as a stencil. */
int hpu_chrome_accept_scanned(struct hpu_chrome_pass *chrome, struct hpu_error *err);
/* For one that is complete, as a stencil gives it. */
int hpu_chrome_accept(struct hpu_chrome_pass *chrome, struct hpu_error *err);
/* Warns that the event is left out, and returns 0. */
int hpu_chrome_skip(struct hpu_chrome_pass *chrome, const char *code, const char *why);
