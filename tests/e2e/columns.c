/* --columns, and the two forms in which rows travel. */
#include "tests/support/peer.h"

SUITE(columns);

Test(columns, a_few_are_what_they_are_among_all)
{
    static const char *const cases[][3] = {
        {"instructions", "latency", "args"},    {"instructions", "issued", "delta"},
        {"instructions", "unit", "queue_wait"}, {"events", "insn", "iop"},
        {"iops", "span", "fingerprint"},        {"latency", "max", "opcode"},
    };

    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--iops", "2", "--queued", "--jitter", "3");
    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const char *command = cases[i][0], *sort = i % 2 ? cases[i][1] : cases[i][2];
        const yajl_val all = QUERY(command, "--sort", sort);
        const yajl_val few =
            QUERY(command, "--sort", sort, "--columns", text("%s, %s", cases[i][1], cases[i][2]));

        cr_assert_eq(member(few, "columns")->u.array.len, 2);
        for (size_t column = 1; column <= 2; column++)
            assert_column(few, cases[i][column], column_text(all, cases[i][column]));
    }
    assert_column(QUERY("instructions", "--sort", "service", "--columns", "timestamp"), "timestamp",
                  column_text(QUERY("instructions", "--sort", "service"), "timestamp"));
    assert_contains(RUN("hputrace-query", "iops", "--columns", "iop,spam")->err,
                    "--columns: there is no column 'spam'; there are iop, label");
    assert_contains(RUN("hputrace-query", "iops", "--columns", "iop,IOP")->err, "twice");
}

/* A client that knows only the protocol's page, and msgpack. */
static const char client[] =
    "import os, socket, struct, msgpack\n"
    "link = socket.socket(socket.AF_UNIX)\n"
    "link.connect(os.environ['HPUTRACE_SOCKET'])\n"
    "replies = link.makefile('rb')\n"
    "def send(**message):\n"
    "    link.sendall(struct.pack('<I', len(body := msgpack.packb(message))) + body)\n"
    "def cells(column, count, texts):\n"
    "    texts[column.get('old_texts', 0):] = column.get('texts', [])\n"
    "    width = len(column['values']) // count\n"
    "    for row in range(count):\n"
    "        raw = column['values'][row * width:][:width].ljust(8, b'\\0')\n"
    "        kind = column['kinds'][row % len(column['kinds'])]\n"
    "        value, = struct.unpack('<' + 'QQqdQQ'[kind], raw)\n"
    "        yield None if kind == 0 else texts[value - 1] if kind == 5 else value\n"
    "def ask(**query):\n"
    "    send(type='query', **query)\n"
    "    rows, texts = [], [[] for _ in range(64)]\n"
    "    while True:\n"
    "        reply = msgpack.unpackb(replies.read(struct.unpack('<I', replies.read(4))[0]))\n"
    "        assert reply['type'] not in ('error', 'rows' if query['chunks'] else 'chunk'), reply\n"
    "        if reply['type'] == 'done':\n"
    "            return rows\n"
    "        rows += map(tuple, reply.get('rows', []))\n"
    "        if reply['type'] == 'chunk':\n"
    "            rows += zip(*(cells(column, reply['count'], known)\n"
    "                          for column, known in zip(reply['columns'], texts)))\n"
    "send(type='hello', protocol=1)\n"
    "for command in 'events', 'instructions', 'iops', 'latency', 'spans':\n"
    "    rows = ask(command=command, chunks=False)\n"
    "    assert rows and rows == ask(command=command, chunks=True), command\n";

Test(columns, chunks_hold_what_rows_do)
{
    if (RUN("/usr/bin/python3", "-c", "import msgpack")->status != 0)
        skip_test("python3-msgpack is not installed");
    start_daemon(NULL);
    RUN_MOCKUP("--stream", "s", "--workload", "varied", "--iops", "3");
    RUN_OK("/usr/bin/python3", "-c", client);
}
