// Elements, links, cards and tips.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name === "tip") node.addEventListener("pointermove", (event) => showTip(event, value));
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity))
    if (child != null && child !== false) node.append(child);
  return node;
}

const element = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const box = (classes, ...children) => element("div", { class: classes }, children);
const note = (...text) => element("p", { class: "note" }, text);
const code = (text) => element("code", null, text);
const joined = (items, between) =>
  items.filter(Boolean).flatMap((item, i) => (i > 0 ? [between, item] : [item]));
const button = (id, label, onclick, attributes) =>
  element("button", { id, type: "button", onclick, ...attributes }, label);

const colour = (shade) => `var(--${shade})`;
const swatch = (shade) => element("i", { class: "swatch", style: `background:${colour(shade)}` });

// A true link, which can be copied or opened apart. `changes` are as for go().
function link(changes, content, attributes) {
  const aim = () => anchor.setAttribute("href", `#${withChanges(changes)}`);
  const onclick = (event) => {
    event.stopPropagation();
    aim();
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  const anchor = element(
    "a",
    { ...attributes, onclick, onpointerover: aim, onfocus: aim },
    content,
  );

  aim();
  return anchor;
}

const linkIf = (changes, content) => (changes ? link(changes, content) : content);

// Makes it somewhere that `at` can name.
const place = (id, node) => fill(node, { id, tabindex: -1, "data-place": "" }, []);

// It is a place, by its title unless it is given another name.
function card(title, extras, ...content) {
  const header = element("header", null, element("h3", null, title), extras);
  return place(title.toLowerCase().replace(/\W+/g, "-") + "-card", box("card", header, content));
}

function tile(label, figure, remark, tone) {
  return box(
    `tile ${tone || ""}`,
    element("span", null, label),
    element("b", null, figure),
    element("span", null, remark),
  );
}

// A `series` maps each name to its shade.
const legend = (series) =>
  box(
    "legend",
    Object.entries(series).map(([name, shade]) => element("span", null, swatch(shade), name)),
  );

// A line breaks between its words, not after the dashes of an option.
function command(text) {
  const words = text.split(" ").map((word) => element("span", null, word));
  return element(
    "pre",
    { class: "command", tabindex: 0 },
    words.flatMap((word) => [" ", word]).slice(1),
  );
}

function warningList(messages, id) {
  const items = messages.map((message) => element("li", null, visible(message)));
  return items.length > 0 && element("ul", { id, class: "warnings" }, items);
}

// For the card of these answers: the warnings that the top of the page does not have already.
function ownWarnings(...answers) {
  const all = answers.flatMap((answer) => answer?.warnings?.map(({ message }) => message) ?? []);
  return warningList([...new Set(all)].filter((message) => !data.warnings.includes(message)));
}

const tip = document.getElementById("tip");

// A tip only repeats what the page also shows in another way.
function showTip(event, lines) {
  if (event.pointerType === "touch") return;
  tip.textContent = lines.filter(Boolean).join("\n");
  tip.hidden = false;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight - 4)}px`;
}

// These run before any element's own listener, which may show it again.
for (const name of ["pointermove", "pointerleave", "scroll", "click"])
  document.addEventListener(name, () => (tip.hidden = true), true);

// Runs the action that a key has in `actions`, if it has one.
function onKeys(event, actions) {
  const action = actions[(event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key];

  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}
