"""Times an exported page in Chromium, from a clip's points to its sentence.

    python benchmarks/web_page.py SITE CLIPS.tsv HANDS.npz

The page's model must take hands in shares. The table's `id` names each clip in the .npz file. This
needs Chromium and `pip install playwright`. It prints the sentences, and the times after them.
"""

import argparse
import csv
import functools
import http.server
import json
import shutil
import threading
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

TIME_EACH = """async (clips) => {
  const { loadTranslator } = await import("./translator.js");
  const settings = await (await fetch("settings.json")).json();
  const translate = await loadTranslator(settings);
  const points = (hand) =>
    hand.map(([x, y]) => ({ x: x * settings.aspectRatio, y, confidence: 1 }));
  const results = [];
  for (const clip of JSON.parse(clips)) {
    const frames = clip.map(([left, right]) =>
      ({ height: 1, left_hand: points(left), right_hand: points(right) }));
    const start = performance.now();
    const words = await translate(frames);
    results.push([(performance.now() - start) / 1000, words.map(({ text }) => text).join(" ")]);
  }
  return results;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("site", "table", "hands"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    with arguments.table.open(encoding="utf-8") as table, np.load(arguments.hands) as hands:
        rows = csv.DictReader(table, delimiter="\t")
        clips = [hands[row["id"]].reshape(-1, 2, 21, 2).tolist() for row in rows]

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=arguments.site)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        seconds, sentences = zip(*page.evaluate(TIME_EACH, json.dumps(clips)), strict=True)
    print(*sentences, sep="\n")
    print(
        f"{len(clips)} clips. The first took {seconds[0]:.3f} s. Of the others, the median took "
        f"{np.median(seconds[1:]):.3f} s, and the slowest {max(seconds[1:]):.3f} s."
    )


if __name__ == "__main__":
    main()
