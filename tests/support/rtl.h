/* The runs of the board's RTL: those in tests/rtl, and all of them among the samples. */
#pragma once

#include "tests/support/answer.h"

#define RTL_FOLDER "tests/rtl"

struct rtl_run {
    const char *name;
    const char *program, *trace; /* Paths. */
    yajl_val truth;              /* Its entry in truth.json. */
};

/* Those of RTL_FOLDER or of sample("rtl"). A NULL name ends them. */
const struct rtl_run *rtl_runs(const char *folder);
struct rtl_run rtl_run(const char *folder, const char *name);

/* A member of `truth`, as text. */
const char *rtl_fact(const struct rtl_run *run, const char *key);
