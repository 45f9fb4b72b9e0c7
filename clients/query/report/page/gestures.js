// What the wheel, pointers and keys do to a timeline.

const TAP_PIXELS = 5;

// The wheel alone always scrolls the page. A touchpad's pinch comes as the wheel with Ctrl.
function onTimelineWheel(timeline, event) {
  const pixels = event.deltaMode ? 30 : 1;
  const zooms = event.ctrlKey || event.metaKey;
  const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);

  if (!zooms && !sideways) return;
  event.preventDefault();
  timeline.canvas.focus({ preventScroll: true });
  if (zooms)
    timeline.zoom(Math.exp((event.deltaY * pixels) / 200), timeline.momentAt(event.offsetX));
  else timeline.pan((event.deltaX || event.deltaY) * pixels);
}

// One pointer drags or taps, and two pinch.
function pointerGestures(timeline) {
  const down = new Map(); // The x of each pointer that is.
  let travelled = 0;

  function drag(event) {
    const [before, now] = [down.get(event.pointerId), event.offsetX];
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];

    travelled += Math.abs(now - before);
    if (travelled < TAP_PIXELS) return;
    down.set(event.pointerId, now);
    if (other == null) timeline.pan(before - now);
    else if (Math.min(Math.abs(before - other), Math.abs(now - other)) > 20)
      timeline.zoom(Math.abs((before - other) / (now - other)), timeline.momentAt(other));
  }

  function hover(event) {
    const slice = timeline.sliceAt(event);
    if (slice) showTip(event, [slice.label, ...timeline.factsOf(slice)]);
  }

  return {
    onpointerdown(event) {
      travelled = down.size > 0 ? Infinity : 0;
      down.set(event.pointerId, event.offsetX);
      timeline.canvas.focus({ preventScroll: true });
      timeline.canvas.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => (down.has(event.pointerId) ? drag(event) : hover(event)),
    onpointerup(event) {
      if (down.delete(event.pointerId) && travelled < TAP_PIXELS && event.button === 0)
        timeline.pick(timeline.sliceAt(event), event.pointerType === "mouse");
    },
    onpointercancel: (event) => down.delete(event.pointerId),
    ondblclick(event) {
      const slice = timeline.sliceAt(event);

      if (slice) timeline.fit(slice);
      else timeline.zoom(0.25, timeline.momentAt(event.offsetX));
    },
  };
}

function timelineGestures(timeline) {
  const keys = {
    ArrowLeft: () => timeline.step(-1),
    ArrowRight: () => timeline.step(1),
    ArrowUp: () => timeline.climb(-1),
    ArrowDown: () => timeline.climb(1),
    "Shift+ArrowLeft": () => timeline.pan(-timeline.canvas.clientWidth / 5),
    "Shift+ArrowRight": () => timeline.pan(timeline.canvas.clientWidth / 5),
    "+": () => timeline.zoom(0.5),
    "=": () => timeline.zoom(0.5),
    "-": () => timeline.zoom(2),
    0: () => timeline.show(0, timeline.length),
    Enter: () => timeline.picked && timeline.fit(timeline.picked),
    Escape: () => timeline.pick(null),
  };

  return {
    ...pointerGestures(timeline),
    onwheel: (event) => onTimelineWheel(timeline, event),
    onkeydown: (event) => onKeys(event, keys),
  };
}
