// Packs the person's examples for `jaxslt adapt`: a ZIP file of clips.tsv and a .pose file for each.

const POSE_NAMES = {
  body: "POSE_LANDMARKS",
  face: "FACE_LANDMARKS",
  left_hand: "LEFT_HAND_LANDMARKS",
  right_hand: "RIGHT_HAND_LANDMARKS",
};
const MISSING = { x: 0, y: 0, confidence: 0 };

/**
 * @param {Example[]} examples
 * @param {string} name begins each clip's id, so that several people's clips can share a folder.
 * @param {Settings} settings
 */
export function packExamples(examples, name, settings) {
  /** @type {Map<string, number[]>} */
  const files = new Map();
  let table = "id\tpath\ttext\n";
  examples.forEach(({ frames, text }, index) => {
    const id = `${name}-${index + 1}`;
    files.set(`${id}.pose`, poseFile(frames, settings));
    table += `${id}\t${id}.pose\t${asCell(text)}\n`;
  });
  files.set("clips.tsv", utf8(table));
  return new Blob([zipFile(files)], { type: "application/zip" });
}

/**
 * Write a cell as jaxslt does. An apostrophe keeps a spreadsheet from computing it.
 * @param {string} text
 */
function asCell(text) {
  const plain = /^'*\s*[-=+@]/.test(text) ? `'${text}` : text;
  return /["\t\n]/.test(plain) ? `"${plain.replaceAll('"', '""')}"` : plain;
}

/**
 * Write version 0.2 of pose-format's file. It has the face only if the model needs it.
 * @param {Frame[]} frames
 * @param {Settings} settings
 */
function poseFile(frames, { usesFace, bones, fps }) {
  /** @type {[Component, number][]} */
  const components = [
    ["body", 33],
    ["left_hand", 21],
    ["right_hand", 21],
  ];
  if (usesFace) components.splice(1, 0, ["face", 468]);
  /** @param {string} text */
  const string = (text) => [...uint16(text.length), ...utf8(text)];
  const points = frames.flatMap((frame) =>
    components.flatMap(([name, length]) =>
      Array.from({ length }, (_, index) => frame[name][index] ?? MISSING),
    ),
  );
  return [
    float32(0.2),
    uint16(frames[0].width, frames[0].height, 0, components.length),
    ...components.flatMap(([name, length]) => [
      string(POSE_NAMES[name]),
      string("XYC"),
      uint16(length, bones[name].length, 1), // The numbers of points, of bones and of colours.
      ...Array.from({ length }, (_, index) => string(String(index))),
      uint16(...bones[name].flat()),
      uint16(0, 0, 0),
    ]),
    float32(fps),
    uint32(frames.length),
    uint16(1), // The number of people.
    points.flatMap(({ x, y }) => float32(x, y)),
    points.flatMap(({ confidence }) => float32(confidence)),
  ].flat();
}

/**
 * Write a ZIP file without compression: the files, a directory of them, and where that is.
 * @param {Map<string, number[]>} files by their names, which are ASCII.
 */
function zipFile(files) {
  /** @type {number[]} */
  let entries = [];
  const directory = [];
  for (const [name, content] of files) {
    const header = [
      ...uint16(20, 0, 0, 0, 33), // ZIP 2.0, no flags, no compression, 00:00 on 1 January 1980.
      ...uint32(crc32(content), content.length, content.length),
      ...uint16(name.length, 0),
    ];
    directory.push(...uint32(0x02014b50), ...uint16(20), ...header, ...uint16(0, 0, 0));
    directory.push(...uint32(0, entries.length), ...utf8(name));
    entries = entries.concat(uint32(0x04034b50), header, utf8(name), content);
  }
  const end = [...uint32(0x06054b50), ...uint16(0, 0, files.size, files.size)];
  end.push(...uint32(directory.length, entries.length), ...uint16(0));
  return Uint8Array.from(entries.concat(directory, end));
}

/** @param {number[]} bytes */
function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

// These return bytes. Typed arrays are little-endian on every device that has a browser.

/** @type {(...values: number[]) => number[]} */
const uint16 = (...values) => [...new Uint8Array(Uint16Array.from(values).buffer)];

/** @type {(...values: number[]) => number[]} */
const uint32 = (...values) => [...new Uint8Array(Uint32Array.from(values).buffer)];

/** @type {(...values: number[]) => number[]} */
const float32 = (...values) => [...new Uint8Array(Float32Array.from(values).buffer)];

/** @type {(text: string) => number[]} */
const utf8 = (text) => [...new TextEncoder().encode(text)];
