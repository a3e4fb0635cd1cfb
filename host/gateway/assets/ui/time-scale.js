// A waterfall's time axis. An hour's wait for a person would squeeze all the work into a line, so waits are folded.

/** How wide a wait is drawn at most, as a share of the time spent working. */
const WAIT_SHARE = 0.25;

/**
 * The value at `x` of the line through the points (`xs[i]`, `ys[i]`).
 * @param {number[]} xs @param {number[]} ys @param {number} x
 */
function interpolate(xs, ys, x) {
  const next = xs.findIndex((point) => point > x);
  if (next <= 0) return next === 0 ? ys[0] : ys[ys.length - 1];
  return ys[next - 1] + ((x - xs[next - 1]) / (xs[next] - xs[next - 1])) * (ys[next] - ys[next - 1]);
}

/**
 * Maps times to places from 0 to 1, and places to what the axis says there.
 * @param {number} start @param {number} end @param {[number, number][]} waits In order of their start.
 */
export function timeScale(start, end, waits) {
  const times = [start];
  for (const [from, to] of waits) {
    const last = times[times.length - 1];
    if (to > last) times.push(Math.max(from, last), to);
  }
  times.push(Math.max(end, times[times.length - 1] + 1));

  // The stretches between the times are work and waits in turn.
  const lengths = times.slice(1).map((time, place) => time - times[place]);
  const work = lengths.reduce((sum, length, place) => sum + (place % 2 ? 0 : length), 0);
  // A task that has only waited has no work to make room for.
  const longestWait = work > 1 ? work * WAIT_SHARE : Number.POSITIVE_INFINITY;
  const widths = lengths.map((length, place) => (place % 2 ? Math.min(length, longestWait) : length));
  const whole = widths.reduce((sum, width) => sum + width);
  const places = [0];
  for (const width of widths) places.push(places[places.length - 1] + width / whole);

  const folded = widths.some((width, place) => width < lengths[place]);
  // Beside an hour's wait, every later moment of the work would read "1 h". So a folded axis counts only the work.
  const readings = [0];
  for (const [place, length] of lengths.entries()) readings.push(readings[place] + (folded && place % 2 ? 0 : length));

  return {
    folded,
    placeOf: (/** @type {number} */ time) => interpolate(times, places, time),
    readingAt: (/** @type {number} */ place) => interpolate(places, readings, place),
  };
}
