// Shows the page's state. All of its wording is in index.html.

const DOUBTFUL = 0.5; // Below this, the model itself expects another word.

/**
 * Return the element that has this id and this class.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new TypeError(`index.html lacks the element ${id}.`);
  return found;
}

/**
 * Show the elements whose `data-when` lists this state, and hide the others that have one.
 * @param {"closed" | "loading" | "ready" | "countdown" | "signing" | "reading"} state
 */
export function showState(state) {
  const controls = element("controls", HTMLElement);
  const hadFocus = controls.contains(document.activeElement);
  document.body.dataset.state = state;
  for (const each of document.querySelectorAll("[data-when]")) {
    each.toggleAttribute("hidden", !each.getAttribute("data-when")?.split(" ").includes(state));
  }
  // The keyboard's focus must not be lost with a button that has just been hidden.
  if (hadFocus) controls.focus({ preventScroll: true });
}

/**
 * Show one of the messages in an element, or none.
 * @param {"hint" | "problem"} id
 * @param {string} [name]
 */
export function showMessage(id, name) {
  for (const each of element(id, HTMLElement).children) {
    each.toggleAttribute("hidden", each.getAttribute("data-name") !== name);
  }
}

/**
 * Show a sentence with its doubtful words marked, and offer it for correction.
 * @param {Word[]} words
 */
export function showSentence(words) {
  const spans = words.map(({ text, confidence }) => {
    const span = document.createElement(confidence < DOUBTFUL ? "mark" : "span");
    span.textContent = text;
    return span;
  });
  const sentence = element("sentence", HTMLElement);
  sentence.replaceChildren(...spans.flatMap((span) => [" ", span]).slice(1));
  element("doubt", HTMLElement).hidden = !sentence.querySelector("mark");
  element("withheld", HTMLElement).hidden = words.length > 0;
  element("text", HTMLInputElement).value = sentence.textContent ?? "";
  element("correction", HTMLElement).hidden = false;
  element("kept", HTMLElement).hidden = true;
  element("result", HTMLElement).hidden = false;
  sentence.scrollIntoView({ block: "nearest" });
}

/** Remove the last sentence, so that it is not taken for the next one's. */
export function clearSentence() {
  element("sentence", HTMLElement).replaceChildren();
  element("result", HTMLElement).hidden = true;
  showMessage("problem");
}

/** @param {string[]} known */
export function showKnown(known) {
  const items = known.toSorted(new Intl.Collator().compare).map((word) => {
    const item = document.createElement("li");
    item.dir = "auto";
    item.textContent = word;
    return item;
  });
  element("known", HTMLElement).replaceChildren(...items);
  element("known-count", HTMLElement).textContent = known.length.toLocaleString();
  element("has-list", HTMLElement).hidden = !known.length;
  element("has-no-list", HTMLElement).hidden = known.length > 0;
}

/**
 * @param {Example[]} examples
 * @param {(example: Example) => void} remove
 */
export function showExamples(examples, remove) {
  const template = element("example", HTMLTemplateElement).content;
  const rows = examples.map((example) => {
    const row = document.importNode(template, true);
    row.querySelector("span")?.append(example.text);
    row.querySelector("button")?.addEventListener("click", () => remove(example));
    return row;
  });
  element("examples", HTMLElement).replaceChildren(...rows);
  element("download", HTMLElement).hidden = !examples.length;
}
