// Where a timeline's slices lie.
//
// A track has a name and slices. It may have the `room` in pixels that its lanes share, and the
// `title` of the track above, if it is a part of that one.
//
// A slice has an id, a start, an end, a shade, a label and a `brief` one. It may be `critical` (or
// false) or `foreign`, and have facts() and links().

const AXIS_HEIGHT = 24;
const TRACK_GAP = 7;

// Gives each slice the first lane that is free.
function fillLanes(track) {
  track.lanes = [];
  track.slices.sort((a, b) => a.start - b.start);
  track.slices.forEach((slice, rank) => {
    let lane = track.lanes.findIndex((slices) => slices.at(-1).end <= slice.start);

    if (lane < 0) lane = track.lanes.push([]) - 1;
    track.lanes[lane].push(Object.assign(slice, { track, lane, rank }));
  });
  track.pitch = Math.min(
    track.lanes.length > 1 ? 15 : 24,
    Math.max(2, Math.floor((track.room ?? 48) / track.lanes.length)),
  );
}

// Leaves `heading` pixels above each track for its name. Returns the height of it all.
function stackTracks(tracks, heading) {
  let y = AXIS_HEIGHT;

  for (const track of tracks) {
    track.rule = y;
    track.top = y + (heading || TRACK_GAP);
    track.bottom = y = track.top + Math.max(16, track.pitch * track.lanes.length) + TRACK_GAP;
  }
  return y + 1;
}

// A lane's slices do not overlap, so their ends are in order too.
function firstEndingAfter(lane, moment) {
  let [low, high] = [0, lane.length];

  while (low < high) {
    const middle = (low + high) >> 1;
    if (lane[middle].end < moment) low = middle + 1;
    else high = middle;
  }
  return low;
}

// The slice of these lanes that is at `moment`, or else the nearest within `reach` of it.
function sliceNear(lanes, moment, reach = Infinity) {
  const distance = (slice) => Math.max(0, slice.start - moment, moment - slice.end);
  const neighbours = lanes.flatMap((lane) => {
    const after = firstEndingAfter(lane, moment);
    return lane.slice(Math.max(0, after - 1), after + 1);
  });
  const nearest = greatestBy(neighbours, (slice) => -distance(slice));

  return nearest && distance(nearest) <= reach ? nearest : null;
}

// The value of `zoom` that shows a slice with `around` times its length on each side.
function zoomOn(slice, around) {
  const margin = Math.max(10, (slice.end - slice.start) * around);
  return `${Math.max(0, Math.floor(slice.start - margin))}-${Math.ceil(slice.end + margin)}`;
}
