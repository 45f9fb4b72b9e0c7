/* Saves in a page the answers to what its script will ask. A question is written as in data.js:
 * "iops?by=label&sort=sum", with its options in alphabetical order. Each answer has a budget of
 * bytes, and those of one page add up to well under the 5 MB that are promised. */
#pragma once

#include "clients/query/export/job.h"
#include "clients/query/report/answer.h"
#include "clients/query/report/gain.h"

struct hpu_page {
    struct hpu_export *job;
    struct hpu_gain_search search;
    struct hpu_buf answers, facts; /* Members of the data's `answers`, and of the data itself. */
    struct hpu_json_writer answers_json, facts_json;
};

struct hpu_page_question {
    const char *text;               /* NULL ends a list. */
    size_t bytes;                   /* Of the page; 0 for 100 kB. */
    const struct hpu_request *base; /* NULL for what applies of the command line. */
    unsigned parts;      /* No table takes more than one of so many, so the last gets some. */
    bool keeps_warnings; /* They do not go with those of the whole report. */
};

/* About all the page's streams, with those options of the command line that apply to it. */
void hpu_page_base(const struct hpu_page *page, const char *question, struct hpu_request *base);

/* Saves the answer, and gives it as `result` unless that is NULL. For lack of raw events it saves
 * the error instead, and the result has no table. The caller finishes it. */
int hpu_page_ask(struct hpu_page *page, const struct hpu_page_question *question,
                 struct hpu_result *result, struct hpu_error *err);
int hpu_page_ask_all(struct hpu_page *page, const struct hpu_page_question *questions,
                     struct hpu_error *err);

void hpu_page_save(struct hpu_page *page, const char *question, const struct hpu_buf *json);
void hpu_page_save_error(struct hpu_page *page, const char *question,
                         const struct hpu_error *error);

/* One for each kind of page. A comparison returns its gate's exit status, or -1. */
int hpu_page_of_events(struct hpu_page *page, struct hpu_error *err);
int hpu_page_of_spans(struct hpu_page *page, struct hpu_error *err);
int hpu_page_of_cluster(struct hpu_page *page, struct hpu_error *err);
int hpu_page_of_comparison(struct hpu_page *page, struct hpu_error *err);
