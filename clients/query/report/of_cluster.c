/* The page of a cluster's boards. */
#include "clients/query/report/gather.h"

int hpu_page_of_cluster(struct hpu_page *page, struct hpu_error *err)
{
    static const struct hpu_page_question question = {
        .text = "cluster", .bytes = 4200000, .parts = 3};

    return hpu_page_ask(page, &question, NULL, err);
}
