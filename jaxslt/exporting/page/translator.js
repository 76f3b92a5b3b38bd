// Turns a sentence's frames into words, with the model's ONNX file.

import { env, InferenceSession, Tensor } from "./onnxruntime/ort.wasm.bundle.min.mjs";

const SPACE = "▁"; // It begins a word in a vocabulary of characters or subwords.

/**
 * Load the model, and return a function that translates frames at the model's rate.
 * That function returns no words if the model withholds its sentence.
 * @param {Settings} settings
 * @returns {Promise<(frames: Frame[]) => Promise<Word[]>>}
 */
export async function loadTranslator(settings) {
  env.wasm.numThreads = 1; // More threads need HTTP headers that a static host does not send.
  const session = await InferenceSession.create("model.onnx");
  return async (frames) => {
    const values = Float32Array.from(frames.flatMap((frame) => inputOf(frame, settings)));
    const shape = [frames.length, values.length / frames.length / 2, 2];
    const { tokens, confidence } = await session.run({
      points: new Tensor("float32", values, shape),
      fps: new Tensor("float32", Float32Array.of(settings.fps), []),
    });
    return wordsOf(Array.from(tokens.data, Number), Array.from(confidence.data, Number), settings);
  };
}

/**
 * Return x and y of each point, in the model's order and units. A missing point is NaN.
 * @param {Frame} frame
 * @param {Settings} settings
 */
function inputOf(frame, { parts, aspectRatio, minPointConfidence }) {
  // Shares are those of an image that is as high as this one, and has the training images' shape.
  const [width, height] = aspectRatio ? [frame.height * aspectRatio, frame.height] : [1, 1];
  return parts.flatMap(([name, size]) =>
    Array.from({ length: size }, (_, index) => {
      const point = frame[name][index];
      const isSeen = point?.confidence > 0 && point.confidence >= minPointConfidence;
      return isSeen ? [point.x / width, point.y / height] : [NaN, NaN];
    }).flat(),
  );
}

/**
 * Join tokens into words. A word's confidence is the product of its tokens' confidences.
 * @param {number[]} ids
 * @param {number[]} confidences
 * @param {Settings} settings
 */
function wordsOf(ids, confidences, { vocabulary, level }) {
  /** @type {Word[]} */
  const words = [];
  ids.forEach((id, position) => {
    const token = vocabulary[id];
    if (level === "word" || token.startsWith(SPACE) || !words.length) {
      words.push({ text: "", confidence: 1 });
    }
    const word = words[words.length - 1];
    word.text += level === "word" ? token : token.replaceAll(SPACE, "");
    word.confidence *= confidences[position];
  });
  return words.filter(({ text }) => text);
}
