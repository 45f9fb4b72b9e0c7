/* The progress bar on standard error. It shows only on a terminal, and only for a long read. */
#pragma once

#include "base/util.h"

/* `size` is HPU_NONE if it is not known. A position of 0 starts a new read. */
void hpu_progress_show(const char *path, uint64_t position, uint64_t size);
/* Erases the bar, as before a message. */
void hpu_progress_clear(void);
