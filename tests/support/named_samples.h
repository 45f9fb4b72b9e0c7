/* Upstream's programs, whose files' names say what they compute. */
#pragma once

#include <glob.h>

#include "hpu/program/program.h"

glob_t sample_programs(void);
const char *operation_of_file(const char *path, unsigned *bits);
/* The name that an operation has in a trace. */
const char *as_traced(const char *operation, unsigned bits);

struct hpu_program loaded(const char *path);
struct hpu_program templated_sample(const char *path);
struct hpu_program optimized_copy(const struct hpu_program *program);
const char *saved_as_hex(const char *name, const struct hpu_program *program); /* In scratch. */

/* Operands of `digits` each, in any order, and side by side as often as not. */
void scatter(uint64_t *seed, unsigned digits, unsigned *firsts, unsigned count);
/* As a board fills the templates in. */
void patch(struct hpu_program *program, uint64_t *seed, unsigned digits, bool in_place);
