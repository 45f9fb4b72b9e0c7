/* The page of one stream of spans. */
#include "clients/query/report/gather.h"

int hpu_page_of_spans(struct hpu_page *page, struct hpu_error *err)
{
    static const struct hpu_page_question questions[] = {
        {"top", "top", .bytes = 2400000, .details = true},
        {.key = "types", .command = "summary", .by = "type", .sort = "self", .bytes = 300000},
        {.key = "categories",
         .command = "summary",
         .by = "category",
         .sort = "self",
         .bytes = 200000},
        {.key = "tracks", .command = "summary", .by = "track", .sort = "self", .bytes = 200000},
        {.key = "ranks", .command = "summary", .by = "rank,device", .rows = 1000},
        {"steps", "steps", .bytes = 700000},
        {"epochs", "steps", "epoch", .rows = 1000},
        {.key = NULL},
    };

    return hpu_page_ask_all(page, questions, err);
}
