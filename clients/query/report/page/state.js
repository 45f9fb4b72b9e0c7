// What the reader has chosen. It lives in the address, as in #iop=4&zoom=0-9000&unit=ms, so that a
// reload, Back and a sent link all give the same view. Anyone can write an address: a value is only
// ever compared, or shown as text.

let chosen = new URLSearchParams(location.hash.slice(1));
let keysRead = null;
let unsaved = null; // A timer.

// Null if it is not set.
function choice(key) {
  keysRead?.add(key);
  return chosen.get(key);
}

// For what changes without a choice, such as an answer that arrives. A topic starts with "#".
const dependOn = (topic) => keysRead?.add(topic);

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
    keepingFocus(node, () => node.replaceChildren(content));
  });

// Outer parts come first, so those that they replace are skipped.
function refreshReaders(keys) {
  for (const node of document.querySelectorAll("[data-follows]"))
    if (node.isConnected && keys.some((key) => node.keysRead.has(key))) node.refresh();
}

function adopt(next) {
  const changed = [...chosen.keys(), ...next.keys()].filter(
    (key) => chosen.get(key) !== next.get(key),
  );

  chosen = next;
  refreshReaders(changed);
}

// A null value unsets its key.
function withChanges(changes) {
  const next = new URLSearchParams(chosen);

  for (const [key, value] of Object.entries(changes))
    if (value == null) next.delete(key);
    else next.set(key, value);
  return next;
}

function forgetUnsaved() {
  clearTimeout(unsaved);
  unsaved = null;
}

function save(method) {
  forgetUnsaved();
  try {
    history[method](position(), "", `#${chosen}`);
  } catch {
    // A viewer's sandbox may forbid it. The page works without.
  }
}

// Browsers limit how often the address may change, so a burst is saved when it has paused.
const PAUSE_MS = 150;
function saveSoon(prepare) {
  forgetUnsaved();
  unsaved = setTimeout(() => {
    prepare?.();
    save("replaceState");
  }, PAUSE_MS);
}

// For what changes in passing, such as a sort.
let lastChosen = -Infinity;
function choose(changes) {
  adopt(withChanges(changes));
  noteChoice();
  if (performance.now() - lastChosen > PAUSE_MS) save("replaceState");
  else saveSoon();
  lastChosen = performance.now();
}

// For following a link, which Back undoes.
function go(changes) {
  forgetUnsaved();
  noteChoice();
  save("replaceState");
  adopt(withChanges(changes));
  if (changes.at) showPlace(null);
  else noteChoice();
  save("pushState");
}

addEventListener("popstate", () => {
  forgetUnsaved();
  adopt(new URLSearchParams(location.hash.slice(1)));
  showPlace();
});
