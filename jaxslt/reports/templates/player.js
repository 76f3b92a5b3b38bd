// Plays a clip's skeleton when its row of the table is clicked. `signing.py` writes the data.
// Users' text enters the page only through `textContent`.
const box = document.currentScript.parentNode, find = selector => box.querySelector(selector);
const {bones, hands, sided, clips} = JSON.parse(find(".player script").textContent);
const rows = [...find("tbody").rows].filter(row => row.dataset.clip in clips);
const slider = find("input[type=range]"), button = find(".player button");
const DOUBTFUL = 0.5, LANE_HEIGHT = 25, BODY_COLOUR = "#8a8f98";
const SIDE = 65536, MIDDLE = SIDE / 2;  // The points lie in a square with this side.
let clip, frames, handSide, playing = false, position = 0, lastTime;

// Return the clip's frames. Each is a list of points, which are [x, y], or null if missing.
function decode({points, drawn}) {
  const data = new DataView(Uint8Array.from(atob(points), byte => byte.charCodeAt(0)).buffer);
  const count = data.byteLength / 4 / drawn;
  return Array.from({length: drawn}, (_, frame) => Array.from({length: count}, (_, point) => {
    const at = 4 * (frame * count + point);
    const x = data.getUint16(at, true), y = data.getUint16(at + 2, true);
    return x ? [x, y] : null;
  }));
}

// Return the centre and the side of the square around a hand, or null if the hand is missing.
function squareAround(hand, points) {
  const seen = points.slice(hand.start, hand.end).filter(Boolean);
  if (!seen.length) return null;
  const xs = seen.map(([x]) => x), ys = seen.map(([, y]) => y);
  const left = Math.min(...xs), right = Math.max(...xs);
  const top = Math.min(...ys), bottom = Math.max(...ys);
  return {x: (left + right) / 2, y: (top + bottom) / 2, side: Math.max(right - left, bottom - top)};
}

// A clip's hands are all enlarged alike, so that a fist looks smaller than an open hand. The
// largest twentieth do not count, because the estimator's mistakes are among them.
function sideForHands() {
  const squares = frames.flatMap(points => hands.map(hand => squareAround(hand, points)));
  const sides = squares.filter(Boolean).map(square => square.side).sort((a, b) => a - b);
  return 1.15 * sides[Math.floor(0.95 * sides.length)] || SIDE;
}

// Fill a canvas with a square of the picture. Only the points from `start` to before `end` show.
function paint(canvas, points, square, {start, end}, thickness) {
  const pen = canvas.getContext("2d"), scale = canvas.width / square.side;
  const shown = point => start <= point && point < end && points[point];
  const place = ([x, y]) =>
    [(x - square.x) * scale + canvas.width / 2, (y - square.y) * scale + canvas.height / 2];
  const colour = point =>
    hands.find(hand => hand.start <= point && point < hand.end)?.colour ?? BODY_COLOUR;
  const line = (from, to, width) => {
    if (!shown(from) || !shown(to)) return;
    const [x, y] = place(points[to]);
    pen.strokeStyle = colour(from);
    pen.lineWidth = width;
    pen.beginPath();
    pen.moveTo(...place(points[from]));
    pen.lineTo(x + 0.01, y);  // A line of no length would not be drawn.
    pen.stroke();
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.lineCap = "round";
  points.forEach((_, point) => line(point, point, 2 * thickness));
  for (const [from, to] of bones) line(from, to, (colour(from) == BODY_COLOUR ? 2 : 1) * thickness);
}

function draw() {
  const points = frames[Math.min(Math.floor(position * frames.length), frames.length - 1)];
  const whole = {x: MIDDLE, y: MIDDLE, side: SIDE};
  paint(find(".whole"), points, whole, {start: 0, end: points.length}, 2.5);
  const views = hands.map(hand => ({hand, square: squareAround(hand, points) ?? whole}));
  // Where the data does not tell left from right, a hand is shown on its side of the picture.
  if (!sided) views.sort((a, b) => a.square.x - b.square.x);
  box.querySelectorAll(".hand").forEach((canvas, at) =>
    paint(canvas, points, {...views[at].square, side: handSide}, views[at].hand, 7));
  const now = position * clip.frames;
  slider.value = position;
  find(".cursor").style.left = `${100 * position}%`;
  find(".clock").textContent = clip.fps
    ? `${(now / clip.fps).toFixed(1)} of ${(clip.frames / clip.fps).toFixed(1)} s`
    : `frame ${Math.floor(now)} of ${clip.frames}`;
}

// Put each label at its time, in the first lane that has room for it.
function fill(track, marks) {
  track.replaceChildren();
  track.previousElementSibling.hidden = track.hidden = !marks;
  const width = track.clientWidth, ends = [];
  for (const {text, start, end, confidence} of [...marks ?? []].sort((a, b) => a.start - b.start)) {
    const label = track.appendChild(document.createElement("span"));
    label.textContent = confidence == null ? text : `${text} ${confidence.toFixed(2)}`;
    label.dir = "auto";
    label.style.minWidth = `${100 * (end - start) / clip.frames}%`;
    label.style.setProperty("--filled", `${100 * (confidence ?? 1)}%`);
    label.classList.toggle("doubtful", confidence != null && confidence < DOUBTFUL);
    const middle = (start + end) / 2 / clip.frames, size = label.offsetWidth + 1;
    const left = Math.max(0, Math.min(middle * width - size / 2, width - size));
    const free = ends.findIndex(taken => taken <= left), lane = free < 0 ? ends.length : free;
    ends[lane] = left + size + 2;
    // Percentages keep the label inside when a scroll bar appears later and narrows the track.
    label.style.left = `clamp(0px, ${100 * middle}% - ${size / 2}px, 100% - ${size}px)`;
    label.style.top = `${lane * LANE_HEIGHT}px`;
  }
  track.style.height = `${Math.max(ends.length, 1) * LANE_HEIGHT}px`;
}

function layOut() {
  fill(find(".signs"), clip.signs);
  fill(find(".words"), clip.words);
}

function play(wanted) {
  playing = wanted;
  lastTime = undefined;
  button.textContent = playing ? "Pause" : "Play";
  if (playing) requestAnimationFrame(advance);
}

function advance(time) {
  if (!playing || time === lastTime) return;  // A second loop of requests ends here.
  position = (position + (time - (lastTime ?? time)) / 1000 / clip.seconds) % 1;
  lastTime = time;
  draw();
  requestAnimationFrame(advance);
}

function show(chosen) {
  clip = clips[chosen.dataset.clip];
  frames = decode(clip);
  handSide = sideForHands();
  rows.forEach(row => row.classList.toggle("chosen", row == chosen));
  find(".player b").textContent = clip.id;
  position = 0;
  layOut();
  draw();
}

for (const row of rows) {
  row.classList.add("playable");
  row.tabIndex = 0;
  row.onclick = () => { show(row); play(true); };
  row.onkeydown = event => { if (event.key == "Enter") row.click(); };
}
button.onclick = () => play(!playing);
slider.oninput = () => { position = +slider.value; play(false); draw(); };
addEventListener("resize", layOut);
show(rows[0]);
