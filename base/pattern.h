/* Patterns that users give for names, as in a shell: * ? and [a-z]. A backslash is itself. */
#pragma once

#include "base/util.h"

bool hpu_pattern_matches(const char *pattern, const char *name);

/* For kernels, whose names have a return type before them and arguments behind: the pattern may
 * leave out a leading "void ", and one with no wildcard may be any part of the name. */
bool hpu_pattern_matches_kernel(const char *pattern, const char *name);
