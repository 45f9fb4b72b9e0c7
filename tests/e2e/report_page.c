/* index.html in headless Chromium. Each test starts one browser, for modules of tests/browser. */
#include <stdlib.h>

#include "tests/support/exported.h"
#include "tests/support/year.h"

SUITE(report_page);

/* How the page should show hostile_names. */
#define SHOWN_NAMES                                                                          \
    hostile_names[0], hostile_names[1], hostile_names[2], hostile_names[3], "two\\nlines 7", \
        "\\x1b[31mred", hostile_names[6], "\"DATA\" /* SCRIPT */ \\u202eé"

static const char *whole_path(const char *name)
{
    return keep(realpath(sample(name), NULL), free);
}

static void browse(const char *modules, const char *const *given)
{
    const char *arguments[16] = {python_with("selenium"), "tests/browser/report.py", modules,
                                 program("hputrace-query"), scratch(".")};

    require_program("chromium");
    require_program("chromedriver");
    for (size_t i = 0; given[i]; i++)
        arguments[5 + i] = given[i];
    succeeded(finish(start(arguments)));
}

Test(report_page, is_one_connected_view_by_mouse_keys_and_touch)
{
    browse("navigation,controls,tables,figures", ARGS(NULL));
}

Test(report_page, is_the_same_view_live_and_follows_the_daemon)
{
    browse("live:navigation,live:controls,live:tables,live:figures,live", ARGS(NULL));
}

Test(report_page, leads_from_a_year_to_one_instruction)
{
    live_a_year(3, "add", 5);
    browse("year,live:year", ARGS(NULL));
}

Test(report_page, says_what_a_stream_of_events_holds)
{
    DAEMON(NULL);
    send_hostile_iops("hpu");
    RUN_OK("hputrace-mockup", "--stream", "pruned", "--iops", "5", "--rate", "max");
    RUN_OK("hputrace-query", "prune", "pruned");
    browse("events", ARGS(SHOWN_NAMES));
}

Test(report_page, shows_profiles_and_comparisons)
{
    browse("profiles", ARGS(hostile_profile(), SHOWN_NAMES));
}

Test(report_page, shows_a_cluster_and_what_could_be_won)
{
    browse("cluster,gains", ARGS(NULL));
}

Test(report_page, gives_the_published_figures_of_the_samples)
{
    browse("samples", ARGS(whole_path("hardware/cmp-three-iops.json"),
                           whole_path("mockup/v80-tuniform/mockup_rpt/DIV     .json.zst"),
                           whole_path("profiles/ascend/cnn_level1_ascend_pt")));
}
