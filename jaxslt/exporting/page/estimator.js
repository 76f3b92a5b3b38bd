// Finds the signer's points in images, with MediaPipe Holistic.
//
// The points mean what those of jaxslt's own estimator do: they are pixels of the image as it was
// filmed, and the left hand is the signer's own left.

import { Problem } from "./problem.js";

export class Estimator {
  #holistic = new Holistic({ locateFile: (name) => `holistic/${name}` });
  /** @type {HolisticResults} */
  #results = {};

  /** Load the models. */
  async load() {
    this.#holistic.setOptions({ modelComplexity: 1, selfieMode: false });
    if (lacksGpu()) this.#holistic.setOptions({ useCpuInference: true });
    this.#holistic.onResults((results) => {
      this.#results = results;
    });
    await this.#holistic.initialize();
  }

  /** Forget the earlier images. Call this before the first image of each video. */
  reset() {
    this.#holistic.reset();
  }

  /**
   * Return the points in the next image of a video.
   * @param {TimedImage} next
   * @returns {Promise<Frame>}
   */
  async estimate({ image, time }) {
    const isVideo = image instanceof HTMLVideoElement;
    const width = isVideo ? image.videoWidth : image.width;
    const height = isVideo ? image.videoHeight : image.height;
    this.#results = {};
    // Holistic smooths over time. By the clock, a file's points would depend on the device's speed.
    // Its filter takes the time 0 for "never", so a second is added.
    await this.#holistic.h.send({ image }, Math.round(1000 * (time + 1)));

    /** @type {(landmarks: Landmarks | undefined, hasVisibility?: boolean) => Point[]} */
    const inPixels = (landmarks = [], hasVisibility = false) =>
      landmarks.map(({ x, y, visibility = 0 }) => ({
        x: x * width,
        y: y * height,
        confidence: hasVisibility ? visibility : 1,
      }));
    return {
      time,
      width,
      height,
      body: inPixels(this.#results.poseLandmarks, true),
      face: inPixels(this.#results.faceLandmarks),
      left_hand: inPixels(this.#results.leftHandLandmarks),
      right_hand: inPixels(this.#results.rightHandLandmarks),
    };
  }
}

/** Tell whether WebGL is done in software, where Holistic's models must run on the CPU. */
function lacksGpu() {
  const gl = document.createElement("canvas").getContext("webgl2");
  if (!gl) throw new Problem("no-webgl");
  const info = gl.getExtension("WEBGL_debug_renderer_info");
  const renderer = gl.getParameter(info ? info.UNMASKED_RENDERER_WEBGL : gl.RENDERER);
  return /swiftshader|llvmpipe|software|basic render/i.test(renderer);
}
