/* The formats of `export`. A new one is a file, and a row in writers.c. */
#pragma once

#include "clients/query/export/job.h"

struct hpu_export_format {
    const char *name;      /* NULL ends the table. */
    const char *file_name; /* In a report. Its extension also chooses the format. */
    hpu_export_writer *write;
    bool one_stream;
    bool spans_only; /* It takes an HPU stream as spans too, so the span filters apply. */
};

extern const struct hpu_export_format hpu_export_formats[];

hpu_export_writer hpu_export_chrome, hpu_export_sqlite, hpu_export_csv, hpu_export_folded,
    hpu_export_mantis;

/* NULL, with `err` filled, if there is none of that name. */
const struct hpu_export_format *hpu_export_format_named(struct hpu_text name,
                                                        struct hpu_error *err);

/* Fails if span filters were given and a stream holds HPU events, whose listings ignore them. */
int hpu_export_check_filters(const struct hpu_export_source *source, struct hpu_error *err);
bool hpu_export_filters_spans(const struct hpu_request *request);
