// What the reader has chosen. It lives in the address, as in #iop=4&zoom=0-9000&unit=ms, so that a
// reload, Back and a sent link all give the same view. Anyone can write an address: a value is only
// ever compared, or shown as text.

let chosen = new URLSearchParams(location.hash.slice(1));
let keysRead = null;
let saving = 0;

// Null if it is not set.
function choice(key) {
  keysRead?.add(key);
  return chosen.get(key);
}

// Calls `update` now, and again whenever a choice that it read changes, while `node` is on the page.
function follow(node, update) {
  node.refresh = () => {
    const outer = keysRead;

    keysRead = node.keysRead = new Set();
    update(node);
    keysRead = outer;
  };
  node.dataset.follows = "";
  node.refresh();
  return node;
}

// A part of the page that is built anew whenever a choice that it read changes.
const live = (build, tag = "div") =>
  follow(document.createElement(tag), (node) => {
    const content = fill(document.createDocumentFragment(), null, [build()]);
    node.replaceChildren(content);
  });

// Outer parts come first, so those that they replace are skipped. The focus stays where it was.
function adopt(next) {
  const changed = [...chosen.keys(), ...next.keys()].filter(
    (key) => chosen.get(key) !== next.get(key),
  );
  const focused = document.activeElement?.id;

  chosen = next;
  for (const node of document.querySelectorAll("[data-follows]"))
    if (node.isConnected && changed.some((key) => node.keysRead.has(key))) node.refresh();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

// A null value unsets its key.
function withChanges(changes) {
  const next = new URLSearchParams(chosen);

  for (const [key, value] of Object.entries(changes))
    if (value == null) next.delete(key);
    else next.set(key, value);
  return next;
}

function save(method) {
  clearTimeout(saving);
  saving = 0;
  try {
    history[method](null, "", `#${chosen}`);
  } catch {
    // A viewer's sandbox may forbid it. The page works without.
  }
}

// For what changes in passing, such as a sort. Browsers limit how often the address may change, so
// the rest of a burst is saved when it has paused.
let lastChosen = -Infinity;
function choose(changes) {
  adopt(withChanges(changes));
  clearTimeout(saving);
  if (performance.now() - lastChosen > 150) save("replaceState");
  else saving = setTimeout(() => save("replaceState"), 150);
  lastChosen = performance.now();
}

// `at` names the part of the page that is in view.
function showPlace() {
  const place = document.getElementById(chosen.get("at"));

  place?.scrollIntoView();
  (place?.querySelector("[data-arrival]") ?? place)?.focus({ preventScroll: true });
}

// For following a link, which Back undoes.
function go(changes) {
  if (saving) save("replaceState");
  adopt(withChanges(changes));
  save("pushState");
  if (changes.at) showPlace();
}

addEventListener("popstate", () => {
  const before = chosen.get("at");

  clearTimeout(saving);
  adopt(new URLSearchParams(location.hash.slice(1)));
  if (chosen.get("at") !== before) showPlace();
});
