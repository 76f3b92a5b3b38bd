// Finds where a sentence begins and ends, and refuses frames that do not show one.
//
// Movement is measured as in jaxslt/segmentation/pauses.py.

import { Problem } from "./problem.js";

// To tell whether it moves, a frame is compared with the frame this many seconds before it.
const LAG_SECONDS = 0.2;
// A hand is still if its points move by less than this share of its radius.
const STILL_HAND = 0.3;
// A sentence ends when no hand has moved for this long.
const REST_SECONDS = 1.5;
// A sentence keeps this much of a rest, because training clips begin and end at rest.
const MARGIN_SECONDS = 0.3;
// With fewer frames a second than this, or with a longer gap between two, signs are missed.
const LEAST_FPS = 7;
const LONGEST_GAP_SECONDS = 0.5;

/**
 * Return the lowest frame rate that catches the signing, for a model of the rate `fps`.
 * @param {number} fps
 */
export function leastFps(fps) {
  return Math.min(LEAST_FPS, 0.7 * fps);
}

/** @param {Frame} frame */
export function handsOf(frame) {
  return [frame.left_hand, frame.right_hand].filter((hand) => hand.length > 0);
}

/** Collects the frames of one sentence as they come. */
export class Signing {
  #model;
  /** @type {Frame[]} */
  #frames = [];
  /** @type {Frame[]} Those of the frames in which a hand moves. */
  #moving = [];
  #secondsOfMovement = 0;
  #hasSeenHands = false;

  /** @param {Pick<Settings, "fps" | "leastSeconds" | "mostSeconds">} model */
  constructor(model) {
    this.#model = model;
  }

  /** @param {Frame} frame */
  add(frame) {
    const earlier = this.#frames.findLast(({ time }) => frame.time - time > LAG_SECONDS - 0.01);
    if (earlier && hasMoved(earlier, frame)) {
      this.#moving.push(frame);
      this.#secondsOfMovement += frame.time - last(this.#frames).time;
    }
    this.#frames.push(frame);
    this.#hasSeenHands ||= handsOf(frame).length > 0;
    // A brief movement is no sentence. It may be a hand that comes into view.
    if (this.hasEnded && this.#secondsOfMovement < this.#model.leastSeconds) {
      this.#moving = [];
      this.#secondsOfMovement = 0;
    }
    if (!this.#moving.length) {
      this.#frames = this.#frames.filter(({ time }) => frame.time - time < REST_SECONDS);
    }
  }

  /** The time since the hands began to move, or 0 if they have not. */
  get seconds() {
    return this.#moving.length ? last(this.#frames).time - this.#moving[0].time : 0;
  }

  /** Whether the hands have moved, and have come to rest since. */
  get hasEnded() {
    if (!this.#moving.length) return false;
    return last(this.#frames).time - last(this.#moving).time >= REST_SECONDS;
  }

  /** Return the sentence's frames at the model's rate, or throw the reason why there is none. */
  sentence() {
    const { fps, leastSeconds, mostSeconds } = this.#model;
    const frames = this.#frames;
    if (!this.#hasSeenHands) throw new Problem("no-hands");
    if (this.#secondsOfMovement < leastSeconds) throw new Problem("no-movement");
    // The first sign may have begun at any time since the frame before the first movement.
    requireFrameRate(frames.slice(frames.indexOf(this.#moving[0]) - 1), fps);
    const start = this.#moving[0].time - LAG_SECONDS - MARGIN_SECONDS;
    const end = last(this.#moving).time + MARGIN_SECONDS;
    if (end - start > mostSeconds) throw new Problem("too-long");
    // Frames without hands at either end are left out, as in a stream.
    const shown = frames.filter((x) => start <= x.time && x.time <= end && handsOf(x).length);
    return resampled(frames.slice(frames.indexOf(shown[0]), frames.indexOf(last(shown)) + 1), fps);
  }
}

/**
 * Refuse frames that came too seldom to catch the signing.
 * @param {{time: number}[]} frames
 * @param {number} fps the model's frame rate.
 */
export function requireFrameRate(frames, fps) {
  const gaps = frames.slice(1).map((frame, index) => frame.time - frames[index].time);
  const longestGap = Math.max(LONGEST_GAP_SECONDS, 2 / fps);
  if (mean(gaps) > 1 / leastFps(fps) || gaps.some((gap) => gap > longestGap)) {
    throw new Problem("too-slow");
  }
}

/**
 * Return the nearest frame to each tick of the rate `fps`.
 * @param {Frame[]} frames
 * @param {number} fps
 */
function resampled(frames, fps) {
  const start = frames[0].time;
  const length = Math.round((last(frames).time - start) * fps) + 1;
  return Array.from({ length }, (_, tick) => {
    /** @param {Frame} frame */
    const offset = (frame) => Math.abs(frame.time - start - tick / fps);
    return frames.reduce((best, frame) => (offset(frame) < offset(best) ? frame : best));
  });
}

/**
 * Tell whether a hand has moved or appeared. Trackers swap hands, so either earlier one may match.
 * @param {Frame} earlier
 * @param {Frame} frame
 */
function hasMoved(earlier, frame) {
  return handsOf(frame).some((hand) => {
    const centre = { x: mean(hand.map(({ x }) => x)), y: mean(hand.map(({ y }) => y)) };
    const radius = mean(hand.map((point) => distance(point, centre)));
    return handsOf(earlier).every(
      (before) => mean(hand.map((point, n) => distance(point, before[n]))) > STILL_HAND * radius,
    );
  });
}

/** @type {(a: {x: number, y: number}, b: {x: number, y: number}) => number} */
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** @type {(values: number[]) => number} */
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** @type {(frames: Frame[]) => Frame} */
const last = (frames) => frames[frames.length - 1];
