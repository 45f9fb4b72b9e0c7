#include <malloc.h>
#include <sys/resource.h>

#include "base/cli.h"
#include "daemon/server/pending_query.h"

int main(int argc, char **argv)
{
    struct hpu_config config;
    struct hpu_error err;
    struct rlimit space;

    /* Left alone, glibc raises this threshold as large buffers are freed; a daemon that runs for
     * months would then keep its peak for good. */
    mallopt(M_MMAP_THRESHOLD, 256 * HPU_KIB);
    /* With an arena for each thread, the loop does not wait for a query's lock. But each reserves
     * 64 MiB of addresses, which a limit on those has no room for. */
    getrlimit(RLIMIT_AS, &space);
    mallopt(M_ARENA_MAX, space.rlim_cur == RLIM_INFINITY ? 2 * HPU_QUERY_THREADS : 2);

    int result =
        hpu_config_load(&config, argc, argv, &err) < 0 ? -1 : hpu_server_run(&config, &err);
    hpu_config_fini(&config);
    return result < 0 ? hpu_cli_report(&err) : HPU_EXIT_OK;
}
