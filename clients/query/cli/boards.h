/* A directory as a cluster: each file in it is one board's. */
#pragma once

#include "proto/request.h"

/* If `files` is one directory, replaces it by the files in it, whose paths `storage` then holds. */
void hpu_list_boards(struct hpu_list *files, struct hpu_buf *storage);
