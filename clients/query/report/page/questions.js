// What the page asks, and where the answers come from.

// For each kind of report, the members of `data` and their questions. A saved page holds the answers
// to those that of_events.c and its neighbours list.
const QUESTIONS = {
  events: {
    history: ["history"],
    incidents: ["incidents"],
    sizes: ["latency", { by: "batch-size" }],
    opcodes: ["latency", { by: "opcode", sort: "sum" }],
    luts: ["latency", { by: "lut", sort: "sum" }],
    throughput: ["throughput"],
    iops: ["iops", { limit: 500, sort: "span" }],
    labels: ["iops", { by: "label", limit: 200, sort: "sum" }],
    fingerprints: ["iops", { by: "fingerprint", limit: 200, sort: "sum" }],
    causes: ["batches", { by: "cause" }],
  },
  spans: {
    top: ["top", { details: true }],
    types: ["summary", { by: "type", sort: "self" }],
    categories: ["summary", { by: "category", sort: "self" }],
    tracks: ["summary", { by: "track", sort: "self" }],
    ranks: ["summary", { by: "rank,device" }],
    steps: ["steps"],
    epochs: ["steps", { by: "epoch" }],
  },
  comparison: {
    compare: ["compare"],
    sizes: ["compare", { by: "batch-size" }],
    opcodes: ["compare", { by: "opcode" }],
    luts: ["compare", { by: "lut" }],
    names: ["compare", { by: "name" }],
    types: ["compare", { by: "type" }],
    categories: ["compare", { by: "category" }],
  },
  cluster: { cluster: ["cluster"] },
};

// A large answer is saved compressed, in base 64.
async function savedAnswer(command, options) {
  const words = Object.entries(options).map(([name, value]) => `${name}=${value}`);
  const saved = data.answers[[command, words.sort().join("&")].filter(Boolean).join("?")];

  if (typeof saved !== "string") return saved ?? null;

  const text = atob(saved);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);

  const inflated = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return parseAnswer(await new Response(inflated).text());
}

// Gives what `hputrace-query COMMAND --OPTION VALUE... --format json --unit cycles` prints about the
// page's streams, or { error: { fault, message } }, or null if a saved page does not hold it.
const ask = (command, options = {}) =>
  data.live ? view.ask(command, options) : savedAnswer(command, options);

// Those that the page has so far.
const answers = () =>
  Object.values(QUESTIONS)
    .flatMap(Object.keys)
    .map((key) => data[key])
    .filter(Boolean);
