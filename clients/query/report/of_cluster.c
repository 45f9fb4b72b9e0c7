/* The page of a cluster's boards. */
#include "clients/query/report/gather.h"

int hpu_page_of_cluster(struct hpu_page *page, struct hpu_error *err)
{
    static const struct hpu_page_answer what = {
        .key = "cluster", .bytes = 4200000, .origin = HPU_NONE, .table_bytes = 1400000};
    const struct hpu_request *given = &page->job->source->session->request;
    struct hpu_request request;

    hpu_page_request(page, &(struct hpu_page_question){.command = "cluster"}, &request);
    request.link_delay = given->link_delay;
    request.start_skew = given->start_skew;
    return hpu_page_ask(page, &what, &request, err);
}
