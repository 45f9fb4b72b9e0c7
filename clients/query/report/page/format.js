// Numbers, times and commands as text. What is unknown is a dash, never a zero.

const UNKNOWN = "–";
const NANOSECONDS = { s: 1e9, ms: 1e6, µs: 1e3, ns: 1 };
const formatters = [];

function number(value, decimals = 0) {
  formatters[decimals] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
  return formatters[decimals].format(value + 0).replace("-", "−");
}

// How to show times of this type, of which `typical` is one.
function unitFor(type, typical) {
  const nanoseconds = type === "ns" ? 1 : 1000 / data.freq_mhz;
  const names = Object.keys(NANOSECONDS);
  const wanted = choice("unit")?.replace("us", "µs");

  if (type === "cycles" && (wanted === "cycles" || !data.freq_mhz))
    return { name: "cycles", factor: 1, whole: true };

  // Seconds start late, since an IOp of one second still has waits of 0.25 ms.
  const least = (name) => NANOSECONDS[name] * (name === "s" ? 10 : 1);
  const fitting = names.find((name) => Math.abs(typical) * nanoseconds >= least(name));
  const name = names.includes(wanted) ? wanted : (fitting ?? (typical ? "ns" : "µs"));
  return { name, factor: nanoseconds / NANOSECONDS[name], whole: name === "ns" };
}

const decimalsFor = (value, digits) =>
  value ? Math.min(12, Math.max(0, digits - 1 - Math.floor(Math.log10(Math.abs(value))))) : 0;

// Alone, to four digits. Beside a time `like` it, in that one's unit and as tables have it.
function time(value, type = "cycles", like) {
  if (value == null) return UNKNOWN;
  const unit = unitFor(type, like ?? value);
  const scaled = value * unit.factor;
  const decimals = like == null ? decimalsFor(scaled, 4) : Math.max(3, decimalsFor(scaled, 2));
  return `${number(scaled, unit.whole ? 0 : decimals)} ${unit.name}`;
}

// The sizes of those that are known and not zero, in order.
const sizesOf = (values) =>
  values
    .filter(Boolean)
    .map(Math.abs)
    .sort((a, b) => a - b);

function typicalOf(values) {
  const sizes = sizesOf(values);
  return sizes[sizes.length >> 1] ?? 0;
}

// Shows values that are read together, in one unit and with one number of decimals.
function timesLike(values, type = "cycles", like = typicalOf(values)) {
  const unit = unitFor(type, like);
  const decimals = unit.whole ? 0 : Math.max(3, decimalsFor(sizesOf(values)[0] * unit.factor, 1));
  const bare = (value) => number(value * unit.factor, decimals);
  const show = (value) => (value == null ? UNKNOWN : `${bare(value)} ${unit.name}`);

  return Object.assign(show, { bare, unit: unit.name });
}

const percent = (share) => (Number.isFinite(share) ? `${number(share * 100, 1)}%` : UNKNOWN);
// From RFC 3339, to the millisecond. A page is read in many zones, so it stays in UTC.
const timeOfDay = (stamp) => stamp.slice(0, 23).replace("T", " ");
const signed = (value, show) => (value > 0 ? "+" : "") + show(value);
const count = (value) => (value == null ? UNKNOWN : number(value));
const plural = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);

// A round distance that cuts `length` into at most `most` parts.
function roundStep(length, most) {
  const power = 10 ** Math.floor(Math.log10(length / most));
  return [1, 2, 5, 10, 20].map((factor) => factor * power).find((step) => step * most >= length);
}

const stepDecimals = (step) => Math.min(12, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)));

// One word of a command, safe to paste into a shell.
function shellWord(word) {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word;
  if (visible(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  return `$'${visible(word.replace(/['\\]/g, "\\$&"))}'`;
}

const shellWords = (words) => words.map(shellWord).join(" ");

// The words that read a stream as the page did, less the options that a program does not take.
const inputOf = ({ options }, without = []) =>
  options.filter((_, i) => !without.includes(options[i - (i % 2)]));

function iopReportCommand(stream, iop, folder = `iop${iop}`) {
  const model = data.params ? ["--params", data.params] : [];
  const words = [...inputOf(stream), ...model, "--iop", `${iop}`, "--to", "none", "-o", folder];

  return `hputrace-query report ${shellWords(words)}`;
}
