/* Programs for several boards, as files. Each function gives a set's BASE. */
#pragma once

/* `sources` ends with NULL. The files are in scratch. */
const char *write_set(const char *name, const char *const *sources);

/* Board 0 runs one PBS and sends its result. Board 1 waits for that, and loads it. */
const char *write_pair(void);

/* One of upstream's, such as "mhmul8f2". Skips the test without the samples. */
const char *sample_set(const char *name);
