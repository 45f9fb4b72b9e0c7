#include "tests/support/crowd.h"

#include <signal.h>

SUITE(crowd);

#define CROWD 64

Test(crowd, many_producers_and_query_clients_at_once_get_exact_totals)
{
    struct process *producers[CROWD], *clients[CROWD];

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "alone", "--workload", "add", "--iops", "300", "--queued");
    const char *listing = RUN_OK("hputrace-query", "batches", "--format", "csv")->out;
    const char *statistics = RUN_OK("hputrace-query", "latency", "--format", "csv")->out;

    for (int i = 0; i < CROWD; i++) {
        producers[i] =
            MOCKUP("--stream", text("s%d", i), "--workload", "add", "--iops", "300", "--queued");
        clients[i] = start(ARGS("hputrace-query", "--stream", "alone",
                                i % 2 ? "batches" : "latency", "--format", "csv"));
    }
    for (int i = 0; i < CROWD; i++) {
        assert_same(succeeded(finish(clients[i]))->out, i % 2 ? listing : statistics);
        succeeded(finish(producers[i]));
        clients[i] = start(ARGS("hputrace-query", "--stream", text("s%d", i),
                                i % 2 ? "latency" : "batches", "--format", "csv"));
    }
    for (int i = 0; i < CROWD; i++)
        assert_same(succeeded(finish(clients[i]))->out, i % 2 ? statistics : listing);
}

static void assert_served_amid(size_t count)
{
    RUN_MOCKUP("--stream", "big", "--workload", "add", "--iops", "100");
    struct hputrace *writer = open_writer("steady");
    int *rabble = gather_rabble(count, 1);

    cr_assert(send_small_iop(writer, 0, NULL) == 0 && hputrace_close(writer) == 0);
    RUN_MOCKUP("--stream", "late", "--iops", "3");
    assert_column(QUERY("--stream", "late", "iops"), "iop", "0 1 2");
    disperse(rabble, count);
    EVENTUALLY(total_int(QUERY("status"), "connections") == 1);
}

Test(crowd, others_are_served_amid_clients_that_misbehave)
{
    start_daemon(NULL);
    assert_served_amid(240);
}

Test(crowd, and_amid_more_clients_than_descriptors)
{
    struct process *daemon = start(ARGS("sh", "-c", "ulimit -n 64 && exec \"$@\"", "sh",
                                        program("hputraced"), "--data-dir", scratch("data")));

    EVENTUALLY(RUN("hputrace-query", "status")->status == 0);
    assert_served_amid(300);
    succeeded(stop(daemon, SIGTERM));
}
