// Gets images from the camera or from a video file. They stay in this page's memory.

import { Problem } from "./problem.js";

/** Return the time in seconds. */
export const now = () => performance.now() / 1000;

/**
 * Show the camera in the video element.
 * @param {HTMLVideoElement} video
 */
export async function openCamera(video) {
  if (!window.isSecureContext) throw new Problem("camera-needs-https");
  try {
    const wish = { facingMode: "user", width: 960 };
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: wish, audio: false });
    await video.play();
  } catch (error) {
    const isRefused = error instanceof DOMException && error.name === "NotAllowedError";
    throw new Problem(isRefused ? "camera-refused" : "no-camera");
  }
}

/**
 * Turn the camera off, or let go of the file.
 * @param {HTMLVideoElement} video
 */
export function close(video) {
  for (const track of tracksOf(video)) track.stop();
  URL.revokeObjectURL(video.src);
  video.srcObject = null;
  video.removeAttribute("src");
  video.load();
}

/** @param {HTMLVideoElement} video */
function tracksOf(video) {
  return video.srcObject instanceof MediaStream ? video.srcObject.getTracks() : [];
}

/**
 * Wait for the camera's next image.
 * @param {HTMLVideoElement} video
 * @returns {Promise<TimedImage>}
 */
export async function nextImage(video) {
  await new Promise((resolve) => {
    video.requestVideoFrameCallback(resolve);
    setTimeout(resolve, 1000); // A camera that was unplugged gives no more images.
  });
  if (!tracksOf(video).some((track) => track.readyState === "live")) throw new Problem("no-camera");
  return { image: video, time: now() };
}

/**
 * Keep the camera's images as JPEGs, for a device that cannot find their points as they come.
 * @param {HTMLVideoElement} video
 * @param {number} fps how many to keep in a second.
 * @param {(seconds: number) => boolean} goesOn is asked after each image.
 */
export async function record(video, fps, goesOn) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  const context = canvas.getContext("2d", { willReadFrequently: true });
  /** @type {{jpeg: Promise<Blob>, time: number}[]} */
  const recording = [];
  const start = now();
  let due = 0;
  while (goesOn(now() - start)) {
    const time = (await nextImage(video)).time - start;
    if (time < due - 0.25 / fps) continue; // A camera's images come a little early or late.
    due = Math.max(due, time - 0.5 / fps) + 1 / fps;
    context?.drawImage(video, 0, 0);
    recording.push({ jpeg: canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 }), time });
  }
  return recording;
}

/**
 * Go through a recording's images.
 * @param {Awaited<ReturnType<typeof record>>} recording
 * @returns {AsyncGenerator<TimedImage>}
 */
export async function* imagesOfRecording(recording) {
  for (const { jpeg, time } of recording) {
    const image = await createImageBitmap(await jpeg);
    yield { image, time };
    image.close();
  }
}

/**
 * Show a file's first image in the video element.
 * @param {HTMLVideoElement} video
 * @param {File} file
 */
export async function openFile(video, file) {
  video.src = URL.createObjectURL(file);
  await until(video, "loadedmetadata");
  if (!video.videoWidth) throw new Problem("bad-file");
  if (video.duration === Infinity) {
    // A file that a browser has recorded states no length, until its end has been read.
    video.currentTime = Number.MAX_SAFE_INTEGER;
    await until(video, "seeked");
  }
}

/**
 * Step through the open file at the rate `fps`. No image is lost, however slow the device is.
 * @param {HTMLVideoElement} video
 * @param {number} fps
 * @returns {AsyncGenerator<TimedImage>}
 */
export async function* imagesOfFile(video, fps) {
  for (let tick = 0; (tick + 0.5) / fps < video.duration; tick++) {
    // An image's own time is on the border to the one before it, so this seeks a little further.
    video.currentTime = tick / fps + 0.005;
    await until(video, "seeked");
    yield { image: video, time: tick / fps };
  }
}

/**
 * @param {HTMLVideoElement} video
 * @param {string} event
 */
function until(video, event) {
  return new Promise((resolve, reject) => {
    video.addEventListener(event, resolve, { once: true });
    video.onerror = () => reject(new Problem("bad-file"));
  });
}
