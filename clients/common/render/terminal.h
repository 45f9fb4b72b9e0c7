/* What standard output can show, and the small pictures that we draw on it. */
#pragma once

#include "base/text.h"

/* All zeros stands for a pipe or a file. */
struct hpu_terminal {
    bool present;
    bool colour;
    bool utf8;
    size_t columns; /* 0 if unknown. */
};

/* Also sets the locale's character type. */
struct hpu_terminal hpu_terminal_detect(void);

/* The columns that escaped text takes, whatever the locale. */
size_t hpu_terminal_width(struct hpu_text text);

#define HPU_TERMINAL_LEVELS 8

/* One character, filled from the bottom to a level from 0 to HPU_TERMINAL_LEVELS. */
const char *hpu_terminal_level(const struct hpu_terminal *terminal, unsigned level);

/* Exactly `width` characters, filled from the left to a fraction of 1. */
void hpu_terminal_bar(const struct hpu_terminal *terminal, struct hpu_buf *out, double fraction,
                      size_t width);
