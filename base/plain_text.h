/* Small ASCII languages, read from files as people really save them. */
#pragma once

#include "base/text.h"

/* Decodes UTF-8 with any line ending. What is left is printable ASCII and \n, so that a
 * parser meets nothing else and errors can quote it. The caller frees the string. */
char *hpu_plain_text(struct hpu_text content);

/* Cuts a comment off such a line, and the spaces before it. One starts with #, ; or two slashes. */
char *hpu_plain_text_trim(char *line);
