#include "base/pattern.h"

#include <fnmatch.h>
#include <string.h>

#define RETURN_TYPE "void "

bool hpu_pattern_matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_NOESCAPE) == 0;
}

bool hpu_pattern_matches_kernel(const char *pattern, const char *name)
{
    if (!strpbrk(pattern, "*?["))
        return *pattern && strstr(name, pattern);
    return hpu_pattern_matches(pattern, name) ||
           (strncmp(name, RETURN_TYPE, strlen(RETURN_TYPE)) == 0 &&
            hpu_pattern_matches(pattern, name + strlen(RETURN_TYPE)));
}
