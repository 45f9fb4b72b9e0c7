/* Asks the daemon for what a page shows. Each answer has a budget of bytes, and those of one page
 * add up to well under the 5 MB that are promised. */
#pragma once

#include "clients/query/report/page_data.h"
#include "hpu/model/hardware.h"

#define HPU_PAGE_TABLE_BYTES 100000

struct hpu_page_options {
    uint64_t optimize_ns; /* For all IOps together. */
    const char *params;   /* As --params gave the model's machine; NULL if it did not. */
    struct hpu_hardware machine;
};

struct hpu_page {
    struct hpu_page_data data;
    struct hpu_export *job;
    const struct hpu_page_options *options;
    struct hpu_error missing; /* Why answers that need the raw events are left out, if they are. */
    uint64_t optimized_ns;    /* Spent so far. */
};

struct hpu_page_question {
    const char *key, *command, *by, *sort; /* A NULL key ends a list. */
    size_t bytes;                          /* 0 for HPU_PAGE_TABLE_BYTES. */
    uint64_t rows;
    bool details;
};

/* About all the page's streams, with those options of the command line that apply to it. */
void hpu_page_request(const struct hpu_page *page, const struct hpu_page_question *question,
                      struct hpu_request *request);

/* These put answers on the page. One that cannot be had for lack of raw events is left out and
 * noted. */
int hpu_page_ask(struct hpu_page *page, const struct hpu_page_answer *what,
                 const struct hpu_request *request, struct hpu_error *err);
int hpu_page_ask_all(struct hpu_page *page, const struct hpu_page_question *questions,
                     struct hpu_error *err);
/* Keeps the answer too, which has no table if it was left out. The caller finishes it. */
int hpu_page_fetch(struct hpu_page *page, const struct hpu_page_question *question,
                   struct hpu_result *result, struct hpu_error *err);

/* One for each kind of page. A comparison returns its gate's exit status, or -1. */
int hpu_page_of_events(struct hpu_page *page, struct hpu_error *err);
int hpu_page_of_spans(struct hpu_page *page, struct hpu_error *err);
int hpu_page_of_cluster(struct hpu_page *page, struct hpu_error *err);
int hpu_page_of_comparison(struct hpu_page *page, struct hpu_error *err);
