/* Inputs for the tests of export, sql and report, and readers of what they write. */
#pragma once

#include "tests/support/answer.h"

/* Names that would be markup, a formula, SQL or a terminal's command if they did not stay text. */
#define HOSTILE_NAMES 8
extern const char *const hostile_names[HOSTILE_NAMES];

/* A Chrome trace in which span i has name i, category i + 1, and lasts i + 1 us. */
const char *hostile_profile(void);
/* Sends IOps that are labelled with them to a stream of the test's daemon. */
void send_hostile_iops(const char *stream);

/* A file of the mockup's, with these options. */
const char *mockup_trace(const char *name, const char *const *options);
#define MOCKUP_TRACE(name, ...) mockup_trace(name, ARGS(__VA_ARGS__))

/* Exports a file, and returns the path of the result. */
const char *export_file(const char *path, const char *format);
/* What the sqlite3 program prints. Skips the test if there is none. */
const char *ask_sqlite(const char *path, const char *statement);
/* Hidden ones too, in order, each followed by a space. */
const char *names_in(const char *directory);
