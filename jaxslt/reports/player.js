// Plays a clip's skeleton when its row of the table is clicked. `signing.py` writes the data.
// Users' text enters the page only through `textContent`.
const box = document.currentScript.parentNode, find = selector => box.querySelector(selector);
const {bones, hands, clips} = JSON.parse(find(".player script").textContent);
const rows = [...find("tbody").rows], canvas = find("canvas"), pen = canvas.getContext("2d");
const slider = find("input[type=range]"), button = find(".player button");
const DOUBTFUL = 0.5, LANE_HEIGHT = 25, BODY_COLOUR = "#8a8f98";
let clip, points, playing = false, position = 0, lastTime;

function draw() {
  // A point is two bytes, and (0, 0) is a missing one.
  const size = points.length / clip.drawn / 2;
  const frame = Math.min(Math.floor(position * clip.drawn), clip.drawn - 1);
  const at = point => points.subarray(2 * (frame * size + point), 2 * (frame * size + point + 1));
  const colour = point =>
    hands.find(([start, end]) => start <= point && point < end)?.[2] ?? BODY_COLOUR;
  const scale = canvas.width / 256;
  pen.setTransform(scale, 0, 0, scale, 0, 0);
  pen.clearRect(0, 0, 256, 256);
  pen.lineCap = "round";
  const line = (from, to, width) => {
    if (!at(from)[0] || !at(to)[0]) return;
    pen.strokeStyle = colour(from);
    pen.lineWidth = width;
    pen.beginPath();
    pen.moveTo(...at(from));
    pen.lineTo(at(to)[0] + 0.01, at(to)[1]);  // A line of no length would not be drawn.
    pen.stroke();
  };
  for (let point = 0; point < size; point++) line(point, point, 2.5);
  for (const [from, to] of bones) line(from, to, colour(from) == BODY_COLOUR ? 2.5 : 1.5);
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
    const middle = width * (start + end) / 2 / clip.frames;
    const left = Math.max(0, Math.min(middle - label.offsetWidth / 2, width - label.offsetWidth));
    const free = ends.findIndex(taken => taken <= left), lane = free < 0 ? ends.length : free;
    ends[lane] = left + label.offsetWidth + 2;
    label.style.left = `${left}px`;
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

function show(index) {
  clip = clips[index];
  points = Uint8Array.from(atob(clip.points), character => character.charCodeAt(0));
  rows.forEach((row, at) => row.classList.toggle("chosen", at == index));
  find(".player b").textContent = clip.id;
  position = 0;
  layOut();
  draw();
}

for (const index of Object.keys(clips)) {
  const row = rows[index];
  row.classList.add("playable");
  row.tabIndex = 0;
  row.onclick = () => { show(index); play(true); };
  row.onkeydown = event => { if (event.key == "Enter") row.click(); };
}
button.onclick = () => play(!playing);
slider.oninput = () => { position = +slider.value; play(false); draw(); };
addEventListener("resize", layOut);
show(Object.keys(clips)[0]);
