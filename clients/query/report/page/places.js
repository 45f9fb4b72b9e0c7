// Where on the page the reader is. `at` names the card or the section in view, and follows the
// scrolling, so that an address opens on it in a window of any size. For Back and a reload, the
// browser's history also keeps the exact position and the focus.

// A page may still be growing when it is opened. It is held at its place until the reader acts.
let held = null;

function heightInView(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0);
}

const barHeight = () => Math.max(0, document.querySelector(".bar").getBoundingClientRect().bottom);
const focusedPlace = () => document.activeElement?.closest("[data-place]");
const isMostlyInView = (node) =>
  heightInView(node) >= Math.min(node.offsetHeight, innerHeight) / 2 && node.offsetHeight > 0;

// The one that the reader works in, or else the first. Null at the top of the page.
function placeInView() {
  const focused = focusedPlace();
  const isInView = (node) =>
    node.matches("section")
      ? node.getBoundingClientRect().top >= 0 && heightInView(node) > innerHeight / 2
      : isMostlyInView(node);
  const places = [...document.querySelectorAll("[data-place]")];

  if (focused && isInView(focused) && scrollY > 0) return focused;
  if (document.querySelector("h1")?.getBoundingClientRect().top >= 0) return null;
  return places.find(isInView) ?? places.findLast((node) => heightInView(node) > 0);
}

function notePlace(place) {
  held = null;
  if (place) chosen.set("at", place.id);
  else chosen.delete("at");
}

// After a choice, it is the card in which that was made.
function noteChoice() {
  const focused = focusedPlace();
  notePlace(focused?.matches(".card") && heightInView(focused) > 0 ? focused : placeInView());
}

function position() {
  const place = document.getElementById(chosen.get("at")) ?? document.body;
  return { top: place.getBoundingClientRect().top, focus: pathTo(document.activeElement) };
}

function returnToPlace() {
  const { top, focus } = held;
  const place = chosen.has("at") ? document.getElementById(chosen.get("at")) : document.body;
  const arrival = place?.querySelector(":scope:not(section, body) [data-arrival]");

  if (focus?.length > 0) focusPath(focus);
  else (arrival ?? place)?.focus({ preventScroll: true });
  uncover(document.activeElement.closest("th, td, .scroll li > *"));
  if (top != null && place) scrollBy(0, place.getBoundingClientRect().top - top);
  else if (place === document.body) scrollTo(0, 0);
  else place?.scrollIntoView();
  if (top == null) arrival?.dispatchEvent(new Event("arrive"));
  Object.assign(held, { scrollY, height: document.body.scrollHeight });
}

// `exactly` is from position().
function showPlace(exactly = history.state) {
  held = { ...exactly };
  returnToPlace();
}

history.scrollRestoration = "manual";
new ResizeObserver(() => held && returnToPlace()).observe(document.getElementById("report"));
new ResizeObserver(([{ target }]) =>
  document.documentElement.style.setProperty("--bar", `${target.offsetHeight}px`),
).observe(document.querySelector(".bar"));
for (const name of ["pointerdown", "keydown"]) addEventListener(name, () => (held = null), true);
addEventListener("scroll", () => {
  if (held?.scrollY === scrollY) return;
  // The browser itself scrolls a page that changes in height.
  if (held && held.height !== document.body.scrollHeight) return returnToPlace();
  held = null;
  saveSoon(() => notePlace(placeInView()));
});
