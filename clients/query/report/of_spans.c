/* The page of one stream of spans. */
#include "clients/query/report/gather.h"

int hpu_page_of_spans(struct hpu_page *page, struct hpu_error *err)
{
    static const struct hpu_page_question questions[] = {
        {.text = "top?details=true", .bytes = 2400000},
        {.text = "summary?by=type&sort=self", .bytes = 300000},
        {.text = "summary?by=category&sort=self", .bytes = 200000},
        {.text = "summary?by=track&sort=self", .bytes = 200000},
        {.text = "summary?by=rank,device"},
        {.text = "steps", .bytes = 700000},
        {.text = "steps?by=epoch"},
        {.text = NULL},
    };

    return hpu_page_ask_all(page, questions, err);
}
