// The types that the page's scripts share, and those of its two libraries that they use.

type Component = "body" | "face" | "left_hand" | "right_hand";

/** The contents of settings.json, which `jaxslt export` writes. */
interface Settings {
  /** The components in the model's input, in order, each with its number of points. */
  parts: [Component, number][];
  /** Whether the model looks at the face. Its input may have the face's points even if not. */
  usesFace: boolean;
  /** The pairs of points that a skeleton joins. */
  bones: Record<Component, [number, number][]>;
  /** The shape of the training images if the model takes shares, and null if it takes pixels. */
  aspectRatio: number | null;
  /** A point with less confidence is missing. */
  minPointConfidence: number;
  /** The frame rate of the training clips. */
  fps: number;
  /** A sentence has at least this much movement. */
  leastSeconds: number;
  /** The longest that a sentence may be. */
  mostSeconds: number;
  /** The tokens, in the order of their ids. */
  vocabulary: string[];
  level: "word" | "char" | "subword";
  /** The words or the signs to list on the page. */
  known: string[];
}

/** A place in pixels, from the top left of the image as it was filmed, which is not mirrored. */
interface Point {
  x: number;
  y: number;
  confidence: number;
}

/** The signer's points in one image. A component that was not seen has no points. */
interface Frame extends Record<Component, Point[]> {
  /** In seconds. */
  time: number;
  width: number;
  height: number;
}

/** One image of a video, and its time in seconds. */
interface TimedImage {
  image: HTMLVideoElement | ImageBitmap;
  time: number;
}

interface Word {
  text: string;
  confidence: number;
}

/** A clip at the model's frame rate, and the sentence that the signer says it means. */
interface Example {
  frames: Frame[];
  text: string;
}

type Landmarks = { x: number; y: number; visibility?: number }[];
type HolisticResults = Partial<
  Record<`${"pose" | "face" | "leftHand" | "rightHand"}Landmarks`, Landmarks>
>;

declare class Holistic {
  constructor(config: { locateFile(name: string): string });
  /** The graph inside. Unlike the public `send`, its own takes the image's time, in ms. */
  h: { send(inputs: { image: TimedImage["image"] }, time: number): Promise<void> };
  setOptions(options: object): void;
  onResults(listener: (results: HolisticResults) => void): void;
  initialize(): Promise<void>;
  reset(): void;
}

declare module "*/ort.wasm.bundle.min.mjs" {
  export const env: { wasm: { numThreads: number } };
  export class Tensor {
    constructor(type: "float32", data: Float32Array, shape: number[]);
    data: Iterable<number | bigint>;
  }
  export class InferenceSession {
    static create(url: string): Promise<InferenceSession>;
    run(inputs: Record<string, Tensor>): Promise<Record<string, Tensor>>;
  }
}
