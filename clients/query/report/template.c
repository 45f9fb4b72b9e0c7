#include "clients/query/report/template.h"

/* Joins files into one string. scripts/make/report.mk rebuilds this when one changes. */
#define EMBED(name, files)                                                                \
    __asm__(".pushsection .rodata\n" #name ":\n.irp file," files "\n"                     \
            ".incbin \"clients/query/report/page/\\file\"\n.endr\n.byte 0\n.popsection"); \
    extern const char name[] /* NOLINT(bugprone-macro-parentheses): a declarator. */

EMBED(page_html, "page.html");
EMBED(page_style, "page.css,figures.css,tables.css");
EMBED(page_script,
      /* Tools, */
      "data.js,questions.js,state.js,places.js,format.js,dom.js,focus.js,names.js,cells.js,"
      "search.js,tables.js,bars.js,columns.js,lanes.js,painter.js,gestures.js,timeline.js,"
      /* an HPU stream, */
      "slices.js,advice.js,gain.js,budgets.js,explanation.js,spread.js,timelines.js,iop.js,"
      "batches.js,incidents.js,history.js,hpu.js,"
      /* the other reports, and the page. */
      "spans.js,ranks.js,compare.js,changes.js,gate.js,cluster.js,about.js,page.js");
EMBED(live_style, "live.css");
EMBED(live_script, "server.js,streams.js,range.js,on_demand.js,live.js");

#define POLICY_MARK "<!-- POLICY -->"
#define STYLE_MARK "/* STYLE */"
#define DATA_MARK "\"DATA\""
#define NONCE_MARK " NONCE"
#define SCRIPT_MARK "/* SCRIPT */"

/* A saved page can make no request. */
#define SAVED_POLICY                                                              \
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; " \
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">"

/* Appends the template from `from` up to a mark. */
static const char *put_until(struct hpu_buf *out, const char *from, const char *mark)
{
    const char *at = strstr(from, mark);

    hpu_buf_append(out, from, (size_t)(at - from));
    return at + strlen(mark);
}

void hpu_template_put_start(struct hpu_buf *out, const char *nonce)
{
    const char *rest = put_until(out, page_html, POLICY_MARK);

    hpu_buf_puts(out, nonce ? "" : SAVED_POLICY);
    rest = put_until(out, rest, STYLE_MARK);
    hpu_buf_puts(out, page_style);
    hpu_buf_puts(out, nonce ? live_style : "");
    put_until(out, rest, DATA_MARK);
}

void hpu_template_put_end(struct hpu_buf *out, const char *nonce)
{
    const char *rest = put_until(out, strstr(page_html, DATA_MARK) + strlen(DATA_MARK), NONCE_MARK);

    if (nonce)
        hpu_buf_printf(out, " nonce=\"%s\"", nonce);
    rest = put_until(out, rest, SCRIPT_MARK);
    hpu_buf_puts(out, page_script);
    hpu_buf_puts(out, nonce ? live_script : "");
    hpu_buf_puts(out, rest);
}
