/* The formats of `export`. A new one is a file, and a row here. */
#pragma once

#include "clients/query/export/job.h"

struct hpu_export_format {
    const char *name; /* NULL ends the table. */
    hpu_export_writer *write;
    const char *file_name; /* In a report. */
    bool one_stream;
    bool spans_only; /* It takes an HPU stream as spans too, so the span filters apply. */
};

extern const struct hpu_export_format hpu_export_formats[];

/* Each is written by hpu_export_NAME. */
#define HPU_EXPORT_FORMATS(X)                      \
    X(chrome, "trace.json")                        \
    X(sqlite, "trace.sqlite")                      \
    X(csv, "spans.csv", .one_stream = true)        \
    X(folded, "stacks.folded", .spans_only = true) \
    X(mantis, "mantis.json", .spans_only = true)   \
    X(capture, "trace.hpuc", .one_stream = true)

#define HPU_EXPORT_DECLARE(name, ...) hpu_export_writer hpu_export_##name;
HPU_EXPORT_FORMATS(HPU_EXPORT_DECLARE)

/* NULL, with `err` filled, if there is none of that name. */
const struct hpu_export_format *hpu_export_format_named(struct hpu_text name,
                                                        struct hpu_error *err);

/* Fails if span filters were given and a stream holds HPU events, whose listings ignore them. */
int hpu_export_check_filters(const struct hpu_export_source *source, struct hpu_error *err);
bool hpu_export_filters_spans(const struct hpu_request *request);
