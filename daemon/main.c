#include <malloc.h>

#include "base/cli.h"
#include "daemon/server/server.h"

int main(int argc, char **argv)
{
    struct hpu_config config;
    struct hpu_error err;

    /* Left alone, glibc raises this threshold as large buffers are freed, and reserves an arena for
     * each thread; a daemon that runs for months would then keep its peak for good. */
    mallopt(M_MMAP_THRESHOLD, 256 * HPU_KIB);
    mallopt(M_ARENA_MAX, 2);

    int result =
        hpu_config_load(&config, argc, argv, &err) < 0 ? -1 : hpu_server_run(&config, &err);
    hpu_config_fini(&config);
    return result < 0 ? hpu_cli_report(&err) : HPU_EXIT_OK;
}
