// Draws the signer's points over the video.

// Colours that stay apart for people with any common kind of colour blindness.
const COLOURS = { body: "#ffffff", left_hand: "#ffb627", right_hand: "#56c8ff" };
const FIRST_SHOULDER = 11; // The body's points before it are on the head.
const LAST_WRIST = 16; // Those after it are rough fingers, the hips and the legs.

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Frame} frame
 * @param {Settings["bones"]} bones
 * @param {ImageBitmap} [background] is drawn first, to hide the video behind the canvas.
 */
export function drawSkeleton(canvas, frame, bones, background) {
  canvas.width = frame.width; // This also clears it.
  canvas.height = frame.height;
  const context = canvas.getContext("2d");
  if (!context) return;
  if (background) context.drawImage(background, 0, 0);
  const thickness = Math.max(frame.width, frame.height) / 160;
  context.lineCap = "round";

  context.fillStyle = COLOURS.body;
  for (const { x, y } of frame.face) context.fillRect(x, y, thickness / 2, thickness / 2);

  for (const name of /** @type {const} */ (["body", "left_hand", "right_hand"])) {
    /** @param {number} index */
    const isShown = (index) =>
      frame[name][index]?.confidence > 0.5 &&
      (name !== "body" || (FIRST_SHOULDER <= index && index <= LAST_WRIST));
    const path = new Path2D();
    for (const [from, to] of bones[name].filter((bone) => bone.every(isShown))) {
      path.moveTo(frame[name][from].x, frame[name][from].y);
      path.lineTo(frame[name][to].x, frame[name][to].y);
    }
    // A dark edge keeps the lines visible in front of a light wall.
    context.strokeStyle = "#0008";
    context.lineWidth = 1.7 * thickness;
    context.stroke(path);
    context.strokeStyle = COLOURS[name];
    context.lineWidth = thickness;
    context.stroke(path);
  }
}
