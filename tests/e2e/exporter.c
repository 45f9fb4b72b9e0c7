#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "tests/support/http.h"
#include "tests/support/peer.h"

SUITE(exporter);

/* The port that a server, started on port 0, logs after this text. */
static unsigned logged_port(const struct process *server, const char *before)
{
    const char *found;

    EVENTUALLY((found = strstr(read_file(server->err_path, NULL), before)) && strchr(found, '\n'));
    return (unsigned)strtoul(found + strlen(before), NULL, 10);
}

#define EXPORTER(...)                                                                     \
    logged_port(start(ARGS("hputrace-exporter", "--listen", "127.0.0.1:0", __VA_ARGS__)), \
                "http://127.0.0.1:")

static const char *http(unsigned port, const char *request)
{
    return http_read(http_send(port, text("%s HTTP/1.0\r\n\r\n", request)));
}

static const char *metrics(unsigned port)
{
    const char *reply = http(port, "GET /metrics");

    assert_contains(reply, " 200 OK");
    return strstr(reply, "\r\n\r\n") + 4;
}

static double metric(const char *page, const char *series)
{
    const char *start = text("\nhputrace_%s ", series);

    assert_contains(page, start);
    return strtod(strstr(page, start) + strlen(start), NULL);
}

static void run_mockup(const char *socket, const char *stream, const char *seed)
{
    RUN_OK("hputrace-mockup", "--socket", scratch(socket), "--stream", stream, "--iops", "6",
           "--seed", seed, "--rate", "max");
}

Test(exporter, the_parts_are_those_of_throughput)
{
    static const char *const names[] = {"timeout_lost", "waiting", "empty", "useful"};

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "20", "--queued", "--no-flush");

    const char *page = metrics(EXPORTER("--timeout", "1m"));
    yajl_val parts = QUERY("throughput");
    for (size_t i = 0; i < HPU_COUNT(names); i++)
        cr_assert_float_eq(metric(page, text("%s_seconds_total{stream=\"s\"}", names[i])),
                           cell_real(parts, i + 1, "time") / 400e6, 1e-7, "%s", names[i]);
}

Test(exporter, histograms_agree_with_the_list_of_instructions)
{
    start_daemon(NULL);
    RUN_OK("hputrace-mockup", "--stream", "s", "--workload", "mul", "--iops", "1", "--rate", "max");

    const char *page = metrics(EXPORTER("--timeout", "1m"));
    yajl_val listing = QUERY("instructions");
    for (const char *const *bound = ARGS("0.001", "0.0025", "0.005", "+Inf"); *bound; bound++) {
        const double cycles = strtod(*bound, NULL) * 400e6;
        double surely = 0, perhaps = 0, sum = 0;

        for (size_t row = 0; row < row_count(listing); row++) {
            if (strncmp(scalar_text(cell(listing, row, "opcode")), "PBS", 3) != 0)
                continue;
            surely += cell_real(listing, row, "latency") * 1.016 <= cycles;
            perhaps += cell_real(listing, row, "latency") <= cycles;
            sum += cell_real(listing, row, "latency");
        }

        const double count = metric(
            page, text("instruction_latency_seconds_bucket{stream=\"s\",unit=\"PBS\",le=\"%s\"}",
                       *bound));
        cr_assert(surely <= count && count <= perhaps, "%s: %g", *bound, count);
        cr_assert_gt(sum, 0);
        cr_assert_float_eq(
            metric(page, "instruction_latency_seconds_sum{stream=\"s\",unit=\"PBS\"}"), sum / 400e6,
            1e-12);
    }
}

/* The length of the union of the IOps' spans, which come in order of entry. */
static double busy_cycles(yajl_val iops)
{
    double busy = 0, until = 0;

    for (size_t row = 0; row < row_count(iops); row++) {
        const double start = cell_real(iops, row, "start");
        const double end = fmax(until, start + cell_real(iops, row, "span"));

        busy += end - fmax(start, until);
        until = end;
    }
    return busy;
}

Test(exporter, busy_time_and_spans_agree_with_the_list_of_iops_across_a_kill)
{
    struct process *daemon = start_daemon(NULL);
    const unsigned port = EXPORTER("--timeout", "1m");
    const char *slow = "LD R1 TS[0].1\nPBS R2 R1 PbsMsgOnly\nST TD[0].1 R2\n";
    const char *quick_one = "LD R60 TS[0].0\nADD R61 R60 R60\nST TD[0].0 R61\n";

    RUN_OK("hputrace-mockup", "--stream=s", "--iops=9", "--no-flush", "--rate=max");
    RUN_OK("hputrace-mockup", "--stream=q", "--iops=9", "--no-flush", "--rate=max", "--queued");
    RUN_OK("hputrace-mockup", SIMULATOR, "--stream=o", "--iops=2", "--rate=max", "--queued",
           "--program", write_file("slow.asm", slow, strlen(slow)), "--program",
           write_file("overtaker.asm", quick_one, strlen(quick_one)));
    for (const char *const *name = ARGS("s", "q", "o", "s", "q"); *name; name++) {
        const char *page = metrics(port), *labels = text("stream=\"%s\"", *name);
        yajl_val iops = QUERY("iops", "--stream", *name),
                 batches = QUERY("batches", "--stream", *name);
        const char *label = scalar_text(cell(iops, 0, "label"));
        double lost = 0, sum = 0, own = 0, quick = 0;

        for (size_t row = 0; row < row_count(batches); row++)
            lost += cell_real(batches, row, "timeout_lost");
        cr_assert_gt(lost, 0);
        cr_assert_float_eq(metric(page, text("timeout_lost_seconds_total{%s}", labels)),
                           lost / 400e6, 1e-12);
        cr_assert_float_eq(metric(page, text("busy_seconds_total{%s}", labels)),
                           busy_cycles(iops) / 400e6, 1e-12);
        for (size_t row = 0; row < row_count(iops); row++) {
            if (strcmp(scalar_text(cell(iops, row, "label")), label) != 0)
                continue;
            sum += cell_real(iops, row, "span");
            own += cell_real(iops, row, "own");
            quick += cell_real(iops, row, "span") <= 0.02 * 400e6;
        }
        labels = text("%s,label=\"%s\",source=\"producer\"", labels, label);
        cr_assert_float_eq(metric(page, text("iop_span_seconds_sum{%s}", labels)), sum / 400e6,
                           1e-12);
        cr_assert_float_eq(metric(page, text("iop_own_seconds_total{%s}", labels)), own / 400e6,
                           1e-12);
        cr_assert_eq(metric(page, text("iop_span_seconds_bucket{%s,le=\"0.02\"}", labels)), quick);
        stop(daemon, **name == 's' ? SIGKILL : SIGTERM);
        daemon = start_daemon(NULL);
    }
}

Test(exporter, a_name_counts_from_when_it_is_given_and_through_a_restart)
{
    const char *computed = "iop_span_seconds_count{stream=\"s\",label=\"ADD 16\",source=\"name\"}";
    const char *named = "iop_span_seconds_count{stream=\"s\",label=\"ADD\",source=\"name\"}";
    struct process *daemon = start_daemon(NULL);
    const unsigned port = EXPORTER("--timeout", "1m");

    RUN_OK("hputrace-mockup", "--workload=add", "--iops=3", "--output", scratch("t.bin"));
    RUN_OK("hputrace-feed", "--stream=s", scratch("t.bin"));
    QUERY("name", scalar_text(cell(QUERY("iops"), 0, "fingerprint")), "ADD");
    RUN_OK("hputrace-feed", "--stream=s", scratch("t.bin"), scratch("t.bin"));
    for (int run = 0; run < 2; run++) {
        cr_assert_eq(metric(metrics(port), computed), 3);
        cr_assert_eq(metric(metrics(port), named), 6);
        cr_assert_float_eq(
            metric(metrics(port),
                   "iop_own_seconds_total{stream=\"s\",label=\"ADD\",source=\"name\"}"),
            2 * total_real(QUERY("iops", "--file", scratch("t.bin")), "span") / 400e6, 1e-12);
        succeeded(stop(daemon, SIGTERM));
        daemon = start_daemon(NULL);
    }
    RUN_OK("hputrace-feed", "--stream=s", scratch("t.bin"));
    stop(daemon, SIGKILL);
    start_daemon(NULL);
    cr_assert_null(strstr(metrics(port), named));
}

Test(exporter, labels_are_bounded_and_a_faster_clock_takes_nothing_back)
{
    start_daemon(NULL);

    const unsigned port = EXPORTER("--timeout", "1m");
    struct hputrace *writer = open_writer("s");
    for (uint64_t i = 0; i < 100; i++)
        send_small_iop(writer, i, text("job \"%ju\"", (uintmax_t)(i % 50)));
    hputrace_params(writer, 800, 0, 0, 0);
    hputrace_flush(writer);

    const char *page = metrics(port);
    cr_assert_eq(
        metric(page,
               "iop_span_seconds_count{stream=\"s\",label=\"job \\\"31\\\"\",source=\"producer\"}"),
        2);
    cr_assert_eq(
        metric(page, "iop_span_seconds_count{stream=\"s\",label=\"(other)\",source=\"producer\"}"),
        36);
    cr_assert_float_eq(metric(page, "busy_seconds_total{stream=\"s\"}"), 100 * 500 / 400e6, 1e-15);
}

static void assert_no_counter_fell(const char *before, const char *after)
{
    for (const char *line = before; (line = strstr(line, "\nhputrace_"));) {
        line += strlen("\nhputrace_");

        const char *space = memrchr(line, ' ', strcspn(line, "\n"));
        const char *series = text("%.*s", (int)(space - line), line);
        if (strstr(series, "_total{") || strstr(series, "_sum{") || strstr(series, "_count{") ||
            strstr(series, "_bucket{"))
            cr_assert_geq(metric(after, series), strtod(space, NULL), "%s fell", series);
    }
}

Test(exporter, no_counter_falls_when_the_clock_changes)
{
    static const char *const clocks[] = {"410", "300", "333.3", "410"};

    start_daemon(NULL);
    RUN_MOCKUP("--stream=s", "--iops=6", "--jitter=3", "--freq-mhz=300");

    const unsigned port = EXPORTER("--timeout", "1m");
    const char *before = metrics(port);
    for (size_t i = 0; i < HPU_COUNT(clocks); i++) {
        RUN_MOCKUP("--stream=s", "--iops=1", "--workload=add", "--width=8", "--freq-mhz",
                   clocks[i]);

        const char *after = metrics(port);
        assert_no_counter_fell(before, after);
        before = after;
    }

    yajl_val units = QUERY("latency", "--by=unit", "--unit=us");
    for (size_t row = 0; row < row_count(units); row++)
        cr_assert_float_eq(
            metric(before, text("instruction_latency_seconds_sum{stream=\"s\",unit=\"%s\"}",
                                scalar_text(cell(units, row, "unit")))),
            cell_real(units, row, "sum") / 1e6, 1e-7);
}

/* As Prometheus's histogram_quantile: linear within the bucket that holds the rank. */
static double quantile(const char *page, const char *family, const char *labels, double share)
{
    const char *start = text("\nhputrace_%s_bucket{%s,le=\"", family, labels);
    const double rank = share * metric(page, text("%s_count{%s}", family, labels));
    double low = 0, before = 0;

    for (char *at = strstr(page, start); at; at = strstr(at, start)) {
        const double high = strtod(at + strlen(start), &at), count = strtod(at + 2, NULL);

        if (count >= rank)
            return low + (high - low) * (rank - before) / (count - before);
        low = high, before = count;
    }
    return NAN;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void assert_quantiles(const char *page, const char *family, yajl_val listing,
                             const char *key, const char *value)
{
    double *seconds = keep(calloc(row_count(listing), sizeof *seconds), free);
    const char *labels = text("stream=\"s\",%s=\"%s\"", key, value);
    size_t count = 0;

    for (size_t row = 0; row < row_count(listing); row++)
        if (strcmp(scalar_text(cell(listing, row, key)), value) == 0)
            seconds[count++] = cell_real(listing, row, "latency") / 400e6;
    cr_assert_gt(count, 0, "%s", labels);
    qsort(seconds, count, sizeof *seconds, ascending);
    for (unsigned percent = 1; percent <= 100; percent++) {
        const double share = percent / 100.0, seen = quantile(page, family, labels, share);
        const double truth = seconds[(size_t)ceil(share * (double)count) - 1];

        cr_assert_lt(fabs(seen / truth - 1), 0.1, "%s p%u: %g for %g", labels, percent, seen,
                     truth);
    }
}

Test(exporter, every_percentile_is_within_a_tenth_of_the_true_one)
{
    start_daemon(NULL);
    run_mockup("socket", "s", "1");

    const char *page = metrics(EXPORTER("--timeout", "1m"));
    yajl_val instructions = QUERY("instructions"), batches = QUERY("batches");
    for (const char *const *unit = ARGS("LD", "ST", "ALU", "PBS"); *unit; unit++)
        assert_quantiles(page, "instruction_latency_seconds", instructions, "unit", *unit);
    for (size_t row = 0; row < row_count(batches); row += 10)
        assert_quantiles(page, "batch_latency_seconds", batches, "size",
                         scalar_text(cell(batches, row, "size")));
}

Test(exporter, timeout_0_outwaits_what_a_query_would_bear)
{
    const struct process *daemon = start_daemon(NULL);

    setenv("HPUTRACE_TIMEOUT", "1ms", 1);

    const unsigned port = EXPORTER("--timeout", "0");
    kill(daemon->pid, SIGSTOP);
    start(ARGS("sh", "-c", "sleep 0.5; kill -CONT $0", text("%d", daemon->pid)));
    cr_assert_eq(metric(metrics(port), "up"), 1);
}

Test(exporter, promtool_accepts_the_metrics_whatever_a_stream_is_called)
{
    require_program("promtool");
    start_daemon(NULL);
    run_mockup("socket", "a\"} 1 \\ <b>é", "1");

    const char *page = metrics(EXPORTER("--timeout", "1m"));
    cr_assert_eq(metric(page, "iops_total{stream=\"a\\\"} 1 \\\\ <b>é\"}"), 6);
    RUN_OK("sh", "-c", "promtool check metrics <\"$0\"", write_file("page", page, strlen(page)));
}

Test(exporter, the_alert_rules_pass_their_tests)
{
    require_program("promtool");
    RUN_OK("promtool", "test", "rules", "clients/exporter/monitoring/alerts_test.yml");
}

Test(exporter, past_the_limit_the_freshest_streams_are_kept)
{
    start_daemon(NULL);
    run_mockup("socket", "a", "1");
    run_mockup("socket", "c", "1");
    run_mockup("socket", "b", "1");

    const char *page = metrics(EXPORTER("--timeout", "1m", "--max-streams", "1"));
    cr_assert_eq(metric(page, "omitted_streams"), 2);
    cr_assert_eq(metric(page, "stream_state{stream=\"b\",state=\"closed\"}"), 1);
    cr_assert_null(strstr(page, "stream=\"a\""));
}

Test(exporter, a_daemon_that_is_absent_or_hung_is_down_until_it_answers)
{
    const unsigned port = EXPORTER("--timeout", "200ms");

    cr_assert_eq(metric(metrics(port), "up"), 0);

    const struct process *daemon = start_daemon(NULL);
    EVENTUALLY(metric(metrics(port), "up") == 1);
    kill(daemon->pid, SIGSTOP);
    EVENTUALLY(metric(metrics(port), "up") == 0);
    kill(daemon->pid, SIGCONT);
    EVENTUALLY(metric(metrics(port), "up") == 1);
}

Test(exporter, other_requests_and_bad_addresses_are_refused)
{
    struct process *exporter = start(ARGS("hputrace-exporter", "--listen", "127.0.0.1:0"));
    const unsigned port = logged_port(exporter, "http://127.0.0.1:");

    assert_contains(http(port, "GET /other"), " 404 ");
    assert_contains(http(port, "POST /metrics"), " 405 ");
    cr_assert_eq(RUN("hputrace-exporter", "--listen", "9747")->status, 2);
    cr_assert_eq(RUN("hputrace-exporter", "--listen", "127.0.0.1:70000")->status, 2);

    struct process *second = RUN("hputrace-exporter", "--listen", text("127.0.0.1:%u", port));
    cr_assert_eq(second->status, 1);
    assert_contains(second->err, "Address already in use");
    succeeded(stop(exporter, SIGTERM));
}

static const char *replaced(const char *all, const char *old, const char *new)
{
    for (const char *at; (at = strstr(all, old));)
        all = text("%.*s%s%s", (int)(at - all), all, new, at + strlen(old));
    return all;
}

/* With our rules, whose waits are cut to a second. */
static const char *start_prometheus(unsigned first, unsigned second)
{
    const char *rules = read_file("clients/exporter/monitoring/alerts.yml", NULL);

    rules = replaced(replaced(rules, "for: 1m", "for: 1s"), "for: 5m", "for: 1s");
    write_file("alerts.yml", rules, strlen(rules));

    const char *settings =
        text("global: {scrape_interval: 250ms, evaluation_interval: 250ms}\n"
             "rule_files: [alerts.yml]\n"
             "scrape_configs:\n"
             "  - job_name: hputrace\n"
             "    static_configs: [{targets: ['127.0.0.1:%u', '127.0.0.1:%u']}]\n",
             first, second);
    const struct process *server =
        start(ARGS("prometheus", "--web.listen-address=127.0.0.1:0", "--config.file",
                   write_file("prometheus.yml", settings, strlen(settings)), "--storage.tsdb.path",
                   scratch("tsdb")));

    return text("http://127.0.0.1:%u", logged_port(server, "\"Listening on\" address=127.0.0.1:"));
}

/* The first sample of the result; NaN if it has none, or the query fails. */
static double promql(const char *url, const char *expression)
{
    struct process *run = RUN("promtool", "query", "instant", url, expression);
    const char *arrow = strstr(run->out, " => ");

    return run->status == 0 && arrow ? strtod(arrow + strlen(" => "), NULL) : NAN;
}

#define assert_promql(url, expression, expected) \
    EVENTUALLY(fabs(promql(url, expression) - (expected)) < 1e-9)

static double sum_of(yajl_val answer, const char *column)
{
    double sum = 0;

    for (size_t row = 0; row < row_count(answer); row++)
        sum += cell_real(answer, row, column);
    return sum;
}

static double fleet_sum(const char *command, const char *option, const char *column)
{
    return sum_of(QUERY("--socket", scratch("socket"), command, option), column) +
           sum_of(QUERY("--socket", scratch("other"), command, option), column);
}

static yajl_val dashboard_panels(void)
{
    const char *json =
        replaced(read_file("clients/exporter/monitoring/dashboard.json", NULL), "$instance", ".*");

    return member(parse_json(replaced(replaced(json, "$stream", ".*"), "$__rate_interval", "1m")),
                  "panels");
}

static const char *expression_of(yajl_val panel)
{
    return scalar_text(member(member(panel, "targets")->u.array.values[0], "expr"));
}

static void assert_dashboard_has_data(const char *url)
{
    yajl_val panels = dashboard_panels();

    cr_assert_gt(panels->u.array.len, 0);
    for (size_t i = 0; i < panels->u.array.len; i++)
        EVENTUALLY(promql(url, text("count(%s)", expression_of(panels->u.array.values[i]))) > 0);
}

static void assert_documented_queries_have_data(const char *url)
{
    const char *section = strstr(read_file("docs/monitoring.md", NULL), "## Fleet queries");
    const char *end = strstr(section, "\n## ");

    for (const char *at = section; (at = strstr(at + 1, "| `")) && at < end;)
        EVENTUALLY(promql(url, text("count(%.*s)", (int)strcspn(at + 3, "`"), at + 3)) > 0);
}

Test(exporter, prometheus_adds_up_two_daemons_and_sees_one_stop)
{
    require_program("prometheus");
    require_program("promtool");
    start_daemon(NULL);

    struct process *other =
        start(ARGS("hputraced", "--socket", scratch("other"), "--data-dir", scratch("other-data")));
    const char *url = start_prometheus(EXPORTER("--socket", scratch("socket")),
                                       EXPORTER("--socket", scratch("other")));
    EVENTUALLY(RUN("hputrace-query", "--socket", scratch("other"), "streams")->status == 0);
    run_mockup("socket", "fpga0", "1");
    run_mockup("other", "fpga0", "2");

    const double events = fleet_sum("streams", NULL, "events");
    const double batches = fleet_sum("latency", "--batch-size", "count");
    const double timeouts = fleet_sum("latency", "--batch-size", "timeout");
    const double singles = fleet_sum("latency", "--batch-size=1", "count");
    const double batch_seconds = fleet_sum("latency", "--batch-size", "sum") / 400e6;
    const double instructions = fleet_sum("latency", NULL, "count");
    const double instruction_seconds = fleet_sum("latency", NULL, "sum") / 400e6;
    cr_assert(timeouts > 0 && singles > 0);
    assert_promql(url, "sum(hputrace_events_total)", events);
    assert_promql(url, "sum(hputrace_batches_total)", batches);
    assert_promql(url, "sum(hputrace_batches_total{cause='timeout'})", timeouts);
    assert_promql(url, "sum(hputrace_batches_total{size='1'})", singles);
    assert_promql(url, "sum(hputrace_batch_latency_seconds_count)", batches);
    assert_promql(url, "sum(hputrace_batch_latency_seconds_sum)", batch_seconds);
    assert_promql(url, "sum(hputrace_instruction_latency_seconds_count)", instructions);
    assert_promql(url, "sum(hputrace_instruction_latency_seconds_sum)", instruction_seconds);
    run_mockup("socket", "fpga0",
               "1"); /* Some panels show only what has run since the first scrape. */
    assert_dashboard_has_data(url);
    assert_documented_queries_have_data(url);

    const double remaining = sum_of(QUERY("streams"), "events");
    succeeded(stop(other, SIGTERM));
    assert_promql(url, "count(hputrace_up == 0)", 1);
    assert_promql(url, "sum(hputrace_events_total)", remaining);
}

#define FIRING(alert) "count(ALERTS{alertname='" alert "', alertstate='firing'}) or vector(0)"

Test(exporter, a_stall_alerts_through_a_restart_of_the_feed_and_so_does_a_stopped_feed)
{
    const char *const *follow =
        ARGS("hputrace-feed", "--stream=board", "--device", scratch("ring"));
    const char *raised_at = "ALERTS_FOR_STATE{alertname='HputraceStalled'}";
    const char *daemons_down = expression_of(dashboard_panels()->u.array.values[0]);

    require_program("prometheus");
    require_program("promtool");
    DAEMON("--stall-after=300ms");

    struct process *second = start(ARGS("hputrace-exporter", "--listen", "127.0.0.1:0"));
    const char *url = start_prometheus(EXPORTER("--socket", scratch("none")),
                                       logged_port(second, "http://127.0.0.1:"));
    RUN_OK("hputrace-mockup", "--ring", scratch("ring"), "--ring-size=2MiB", "--iops=0");

    struct process *feed = start(follow);
    EVENTUALLY(row_count(QUERY("streams")) == 1);
    struct process *board =
        start(ARGS("hputrace-mockup", "--ring", scratch("ring"), "--stall-after-iops=2"));
    assert_promql(url, FIRING("HputraceStalled"), 1);

    const double raised = promql(url, raised_at);
    succeeded(stop(feed, SIGTERM));
    assert_promql(url, FIRING("HputraceFeedStopped"), 1);
    cr_assert_eq(promql(url, FIRING("HputraceStalled")), 1);
    start(follow);
    assert_promql(url, FIRING("HputraceFeedStopped"), 0);
    cr_assert_eq(promql(url, FIRING("HputraceStalled")), 1);
    cr_assert_eq(promql(url, raised_at), raised, "it was cleared and raised again");

    stop(board, SIGTERM);
    RUN_OK("hputrace-mockup", "--ring", scratch("ring"), "--iops=3", "--seed=1",
           "--first-cycle=400000000");
    assert_promql(url, FIRING("HputraceStalled"), 0);

    assert_promql(url, daemons_down, 1);
    succeeded(stop(second, SIGTERM));
    assert_promql(url, daemons_down, 2);
}
