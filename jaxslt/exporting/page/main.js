// Leads the person from the camera or a video file to a sentence.

import { Estimator } from "./estimator.js";
import { Examples } from "./examples.js";
import { Problem } from "./problem.js";
import { handsOf, leastFps, requireFrameRate, Signing } from "./signing.js";
import { drawSkeleton } from "./skeleton.js";
import { loadTranslator } from "./translator.js";
import * as source from "./video.js";
import { clearSentence, element, showKnown, showMessage, showSentence, showState } from "./view.js";

const COUNTDOWN_SECONDS = 3;
// Rests before and after the sentence may make a file this much longer than the longest sentence.
const SPARE_SECONDS = 5;

const video = element("video", HTMLVideoElement);
const canvas = element("skeleton", HTMLCanvasElement);
const progress = element("progress", HTMLProgressElement);
const chooser = element("chooser", HTMLInputElement);

/** @type {Settings} */
const settings = await (await fetch("settings.json")).json();
const examples = new Examples(settings);
const estimator = new Estimator();
/** @type {Awaited<ReturnType<typeof loadTranslator>>} */
let translate;
/** @type {Promise<unknown> | undefined} */
let loading;
// The buttons only set these. The loops below read them between two images.
let stop = new AbortController();
let isPressed = false;
// Whether the device is too slow to find the points while the person signs.
let hasMissedSigning = false;

/**
 * Use the camera or a file until that is done or stopped, and say what went wrong.
 * @param {() => Promise<void>} open shows the camera or the file.
 * @param {() => Promise<void>} use
 */
async function run(open, use) {
  stop = new AbortController();
  clearSentence();
  showState("loading");
  try {
    await open();
    showMessage("hint", "loading");
    // The models are large, so they are loaded only for a person who wants to try them.
    loading ??= Promise.all([estimator.load(), loadTranslator(settings)]).then(([, loaded]) => {
      translate = loaded;
    });
    await loading;
    await use();
  } catch (error) {
    if (!stop.signal.aborted) showProblem(error);
  }
  source.close(video);
  canvas.width = 0;
  showState("closed");
  showMessage("hint", "closed");
}

/** @param {unknown} error */
function showProblem(error) {
  if (!(error instanceof Problem)) console.error(error);
  showMessage("problem", error instanceof Problem ? error.message : "broken");
  element("problem", HTMLElement).scrollIntoView({ block: "nearest" });
}

/**
 * Find and draw the points of an image.
 * @param {TimedImage} next
 */
async function see(next) {
  stop.signal.throwIfAborted();
  const frame = await estimator.estimate(next);
  const background = next.image instanceof ImageBitmap ? next.image : undefined;
  drawSkeleton(canvas, frame, settings.bones, background);
  return frame;
}

/** @param {Signing} signing */
async function translateAndShow(signing) {
  const frames = signing.sentence();
  showState("reading");
  showMessage("hint", "translating");
  progress.value = 1;
  // The model blocks the page, so the browser first gets time to show that the sentence is over.
  await new Promise((resolve) => setTimeout(resolve, 30));
  const words = await translate(frames);
  examples.latest = frames;
  showSentence(words);
}

/**
 * Find the points of every image of a recording or a file, however long that takes.
 * @param {AsyncIterable<TimedImage>} images
 * @param {number} seconds their length.
 * @param {{untilRest: boolean}} options
 */
async function read(images, seconds, { untilRest }) {
  showState("reading");
  showMessage("hint", "reading");
  progress.value = 0;
  estimator.reset();
  const signing = new Signing(settings);
  for await (const next of images) {
    signing.add(await see(next));
    progress.value = next.time / seconds;
    if (untilRest && signing.hasEnded) break;
  }
  return signing;
}

async function useFile() {
  if (video.duration > settings.mostSeconds + SPARE_SECONDS) throw new Problem("too-long");
  const images = source.imagesOfFile(video, settings.fps);
  await translateAndShow(await read(images, video.duration, { untilRest: false }));
}

async function useCamera() {
  while (true) {
    const isSlow = await preview();
    try {
      await translateAndShow(await (isSlow ? recordAndRead() : follow()));
    } catch (error) {
      if (!(error instanceof Problem) || error.message === "no-camera") throw error;
      hasMissedSigning ||= error.message === "too-slow";
      showProblem(error);
    }
  }
}

/** Show the skeleton until the person has started and the countdown is over. Say if it is slow. */
async function preview() {
  showState("ready");
  estimator.reset();
  isPressed = false;
  let start = Infinity;
  /** @type {number[]} The seconds that the last few images took. */
  let costs = [];
  // The fastest of them counts, since a first image or a busy moment takes longer.
  const isSlow = () =>
    hasMissedSigning || (costs.length > 1 && Math.min(...costs) > 1 / leastFps(settings.fps));
  while (source.now() < start) {
    const next = await source.nextImage(video);
    if (isPressed && start === Infinity) {
      start = next.time + COUNTDOWN_SECONDS;
      clearSentence();
      video.scrollIntoView({ block: "nearest" });
      showState("countdown");
      showMessage("hint", "countdown");
    }
    element("countdown", HTMLElement).textContent = String(Math.ceil(start - next.time) || 1);
    // On a slow device, the estimator would hold up the countdown and the person's typing.
    if (isSlow() && (isPressed || document.activeElement instanceof HTMLInputElement)) {
      stop.signal.throwIfAborted();
      canvas.width = 0;
      continue;
    }
    const frame = await see(next);
    if (frame.body.length) costs = [...costs.slice(-4), source.now() - next.time];
    if (!isPressed) showMessage("hint", handsOf(frame).length ? "ready" : "show-hands");
    element("slow", HTMLElement).hidden = !isSlow();
  }
  isPressed = false;
  showState("signing");
  return isSlow();
}

/** Find the points while the person signs, until they finish or their hands come to rest. */
async function follow() {
  const signing = new Signing(settings);
  while (
    !isPressed &&
    !signing.hasEnded &&
    signing.seconds < settings.mostSeconds + SPARE_SECONDS
  ) {
    const frame = await see(await source.nextImage(video));
    signing.add(frame);
    showMessage("hint", handsOf(frame).length ? "signing" : "show-hands");
  }
  return signing;
}

/** Record until the person finishes, and find the points afterwards. */
async function recordAndRead() {
  showMessage("hint", "recording");
  canvas.width = 0;
  const most = settings.mostSeconds + SPARE_SECONDS;
  /** @param {number} seconds */
  const goesOn = (seconds) => !isPressed && !stop.signal.aborted && seconds < most;
  const recording = await source.record(video, settings.fps, goesOn);
  const ranOutOfTime = !isPressed;
  stop.signal.throwIfAborted();
  requireFrameRate(recording, settings.fps);
  const seconds = recording.at(-1)?.time || 1;
  const signing = await read(source.imagesOfRecording(recording), seconds, { untilRest: true });
  // The recording may have only the first part of the sentence.
  if (ranOutOfTime && signing.seconds && !signing.hasEnded) throw new Problem("too-long");
  return signing;
}

/** Start a sentence, or finish it. */
function press() {
  isPressed = true;
}

/**
 * @param {string} id
 * @param {() => void} action
 */
function onClick(id, action) {
  element(id, HTMLButtonElement).addEventListener("click", action);
}

onClick("camera", () => {
  document.body.dataset.source = "camera";
  showMessage("hint", "camera");
  run(() => source.openCamera(video), useCamera);
});
onClick("choose", () => chooser.click());
chooser.addEventListener("change", () => {
  const file = chooser.files?.[0];
  chooser.value = ""; // Otherwise the same file could not be chosen again.
  document.body.dataset.source = "file";
  if (file) run(() => source.openFile(video, file), useFile);
});
onClick("start", press);
onClick("finish", press);
for (const id of ["camera-off", "cancel"]) onClick(id, () => stop.abort());
document.addEventListener("keydown", (event) => {
  if (event.target instanceof HTMLInputElement) return;
  if (event.key === "Escape") stop.abort();
  if (event.key === " " && video.srcObject && !(event.target instanceof HTMLButtonElement)) {
    event.preventDefault();
    if (!event.repeat) press();
  }
});

showKnown(settings.known);
showState("closed");
showMessage("hint", "closed");
