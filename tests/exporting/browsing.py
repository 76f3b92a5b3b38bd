"""Opens an exported page in Chromium, from a server on this machine."""

import contextlib
import functools
import http.server
import json
import shutil
import threading

FLAGS = [
    *("--disable-quic", "--disable-background-networking", "--disable-component-update"),
    *("--use-gl=angle", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"),
    # Showing a video in software is costly, so the fake camera gives few images.
    *("--disable-gpu-compositing", "--use-fake-device-for-media-stream=fps=2"),
]
# The page's clock moves by a tenth of a second with each of the camera's images, and by
# `secondsPerEstimate` with each use of Holistic. So no test depends on the machine's speed.
CLOCK = """
window.clock = 0;
performance.now = () => 1000 * window.clock;
HTMLVideoElement.prototype.requestVideoFrameCallback = (callback) => setTimeout(() => {
  const isSigning = document.body.dataset.state === "signing";
  window.clock += isSigning ? window.secondsPerImage ?? 0.1 : 0.1;
  window.hasSigned ||= isSigning;
  window.imagesSigned = isSigning ? window.imagesSigned + 1 : 0;
  if (window.imagesSigned === window.finishAtImage) document.getElementById("finish").click();
  callback();
});
addEventListener("DOMContentLoaded", () => {
  const { onResults } = Holistic.prototype;
  Holistic.prototype.onResults = function (listener) {
    onResults.call(this, (results) => {
      window.clock += window.secondsPerEstimate ?? 0;
      listener(results);
    });
  };
});
"""
# In place of Holistic, this plays `window.results`: ten a second, from when the signing starts.
SCRIPTED_HOLISTIC = """
window.Holistic = class {
  setOptions() {}
  initialize() {}
  reset() {}
  onResults(listener) { this.listener = listener; }
  h = { send: (_, time) => {
    const isSigning = ["signing", "reading"].includes(document.body.dataset.state);
    this.start = isSigning ? this.start ?? time : undefined;
    const index = isSigning ? Math.round((time - this.start) / 100) : 0;
    this.listener(window.results[index] ?? window.results.at(-1));
  } };
};
"""


class _QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def chromium(*flags):
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "The tests of the web page need Chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*FLAGS, *flags])


@contextlib.contextmanager
def visit(browser, folder, results=None, *, permissions=("camera",), **options):
    """Yield the page. With `results`, those take the place of Holistic's.

    The page is in a subfolder of its host, as on GitHub Pages. At the end, it must have asked for
    nothing outside that folder, and have had no error.
    """
    handler = functools.partial(_QuietHandler, directory=folder.parent)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        browser.new_context(permissions=permissions, **options) as context,
    ):
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/{folder.name}/"
            page, requests, errors = context.new_page(), [], []
            page.set_default_timeout(300_000)
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", errors.append)
            page.add_init_script(CLOCK)
            if results:
                script = f"window.results = {json.dumps(results)};{SCRIPTED_HOLISTIC}"
                page.route(
                    "**/holistic.js",
                    lambda route: route.fulfill(body=script, content_type="text/javascript"),
                )
            page.goto(address)
            page.wait_for_selector("#camera")
            yield page
            assert not errors
            assert all(url.startswith((address, "blob:")) for url in requests)
        finally:
            server.shutdown()


def outcome(page):
    """Wait for a sentence, and return it. Or wait for a problem, and return its name."""
    shown = page.wait_for_selector("#result:visible, #problem p:visible")
    return shown.get_attribute("data-name") or page.text_content("#sentence")


def turn_on_camera(page, *, is_slow=False):
    page.evaluate("seconds => { window.secondsPerEstimate = seconds }", 0.7 if is_slow else 0)
    page.click("#camera")
    page.wait_for_selector("#start:visible, #problem p:visible")
    assert page.is_visible("#start"), page.inner_text("#problem")
    if is_slow:
        page.wait_for_selector("#slow")


def sign(page, **variables):
    """Start a sentence with the keyboard, and return its outcome. `variables` are for `CLOCK`."""
    page.evaluate(
        "variables => { Object.assign(window, variables, { hasSigned: false }) }", variables
    )
    page.keyboard.press("Space")
    page.wait_for_function("() => window.hasSigned")
    return outcome(page)


def keep_and_download(page, folder, text=None):
    """Keep the sentence, perhaps corrected, and unpack the download into a folder."""
    if text:
        page.fill("#text", text)
    page.press("#text", "Enter")
    with page.expect_download() as download:
        page.click("#download")
    shutil.unpack_archive(download.value.path(), folder, "zip")
    return folder / "clips.tsv"
