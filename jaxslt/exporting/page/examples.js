// Lets the person correct a sentence, keep it as an example, and download the examples.

import { packExamples } from "./download.js";
import { element, showExamples } from "./view.js";

export class Examples {
  /** @type {Frame[]} The frames of the sentence that the page shows. */
  latest = [];
  /** @type {Example[]} */
  #kept = [];
  #areDownloaded = false;

  /** @param {Settings} settings */
  constructor(settings) {
    element("correction", HTMLFormElement).addEventListener("submit", (event) => {
      event.preventDefault();
      this.#keep();
    });
    element("download", HTMLButtonElement).addEventListener("click", () =>
      this.#download(settings),
    );
    window.addEventListener("beforeunload", (event) => {
      if (this.#kept.length && !this.#areDownloaded) event.preventDefault();
    });
  }

  #keep() {
    const text = element("text", HTMLInputElement).value.trim().replace(/\s+/g, " ");
    this.#set([...this.#kept, { frames: this.latest, text }]);
    element("correction", HTMLElement).hidden = true;
    element("kept", HTMLElement).hidden = false;
    element("controls", HTMLElement).focus({ preventScroll: true });
  }

  /** @param {Example[]} kept */
  #set(kept) {
    this.#kept = kept;
    this.#areDownloaded = false;
    showExamples(kept, (removed) => {
      this.#set(kept.filter((example) => example !== removed));
      element("examples", HTMLElement).focus();
    });
  }

  /** @param {Settings} settings */
  #download(settings) {
    const name = `signing-${crypto.getRandomValues(new Uint32Array(1))[0].toString(36)}`;
    const link = document.createElement("a");
    link.href = URL.createObjectURL(packExamples(this.#kept, name, settings));
    link.download = `${name}.zip`;
    link.click();
    this.#areDownloaded = true;
  }
}
