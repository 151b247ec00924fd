"""The trace page in a real browser, with real mouse, touch and key events. test_explain.py checks what it says."""

import json
import os
import select
import shutil
import subprocess
from itertools import count

import pytest

from experiment.explain import Step, Trace
from plumbing import trace_page

NAMES = "chromium", "chromium-browser", "google-chrome", "microsoft-edge"
PROGRAM = next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(
    PROGRAM is None or os.name != "posix", reason=f"needs Linux or a Mac, with one of {', '.join(NAMES)} on the PATH"
)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "End": 35, "Home": 36, "ArrowLeft": 37, "ArrowRight": 39}
LAPTOP, PHONE = (1280, 800), (375, 667)


def made_up(words):
    """Even tokens are copied and odd ones generated. Token t looks at row t of the table alone."""
    tokens = [" " + word for word in words.split()]
    steps = []
    for t, token in enumerate([*tokens, "<|endoftext|>"]):
        share, attention = float(t % 2 == 0), [float(i == t) for i in range(len(tokens))]
        offers = [(token, 0.7), (" x", 0.2), ("\n", 0.1)]
        doubt = "unsupported" if t in (2, 3) else ""
        steps.append(Step(token, 0.7, share, share, attention, attention, attention, offers, offers, doubt=doubt))
    return Trace(words, tokens, [f"field {i}" for i in range(len(tokens))], steps)


TRACES = [made_up("ada lune is a welsh poet who was born in 1950 .")] * 4


class Browser:
    """Speaks Chrome's DevTools protocol: JSON messages that each end in a zero byte, over two pipes."""

    def __init__(self, process):
        self.process, self.unread, self.ids, self.events, self.session = process, b"", count(1), [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Page.enable")
        self.call("Runtime.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 300)[0], "the browser does not answer"
            more = self.process.stdout.read(2**16)
            assert more, "the browser has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        self.events.append(message.get("method"))
        assert message.get("method") != "Runtime.exceptionThrown" and "error" not in message, message
        return message

    def call(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != request["id"]:
            pass
        return message["result"]

    def open(self, path, size=LAPTOP, **media):
        is_phone = size == PHONE
        screen = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": is_phone}
        self.call("Emulation.setDeviceMetricsOverride", **screen)
        self.call("Emulation.setTouchEmulationEnabled", enabled=is_phone)
        features = [{"name": name.replace("_", "-"), "value": value} for name, value in media.items()]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def each(self, selector, expression):
        """A JavaScript expression's value for each element `e` that matches, the `i`th."""
        code = f"[...document.querySelectorAll({json.dumps(selector)})].map((e, i) => {expression})"
        answer = self.call("Runtime.evaluate", expression=code, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"]["value"]

    def box(self, selector, n=0):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[n]

    def style(self, selector, name):
        return self.each(selector, f"getComputedStyle(e).{name}")

    def centre(self, selector, n):
        box = self.box(selector, n)
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def point(self, selector, n=0):
        centre = self.centre(selector, n)
        for x in centre["x"] - 1, centre["x"]:
            self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=centre["y"])

    def click(self, selector, n=0):
        self.point(selector, n)
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **self.centre(selector, n))

    def tap(self, selector, n=0):
        """The click comes a little after the finger has lifted, so this waits for it."""
        self.each("html", "void (window.clicked = new Promise(done => addEventListener('click', () => done())))")
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[self.centre(selector, n)])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.call("Runtime.evaluate", expression="clicked", awaitPromise=True)

    def press(self, *keys):
        for key in keys:
            text = {" ": " ", "Enter": "\r"}.get(key, "")
            self.call(
                "Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=KEY_CODES[key], text=text
            )
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=KEY_CODES[key])

    def state(self, sentence=1):
        """Which token's panel is visible, and the token's outline: dashed, or solid for a pin. No other has one."""
        section = f"section:nth-of-type({sentence})"
        (t,) = [t for t, seen in enumerate(self.style(f"{section} .panel", "visibility")) if seen == "visible"]
        outlines = self.style(f"{section} button", "outlineStyle")
        outline = outlines.pop(t)
        assert set(outlines) == {"none"}
        return t, outline


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    flags = ["--headless", "--disable-gpu", "--remote-debugging-pipe", *OFFLINE]
    flags.append(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # without which it refuses to run as root
    with_pipes = ["sh", "-c", 'exec "$@" 3<&0 4>&1 1>&2', "sh"]  # it reads descriptor 3, and writes to 4
    with subprocess.Popen([*with_pipes, PROGRAM, *flags], 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@pytest.fixture
def page(tmp_path):
    (tmp_path / "trace.html").write_text(trace_page.page(TRACES), "utf-8")
    return tmp_path / "trace.html"


def test_pointing_shows_a_tokens_panel_and_where_it_looked(browser, page):
    browser.open(page)
    assert browser.state() == (0, "dashed")
    browser.point("button", 4)
    assert browser.state() == (4, "dashed") and browser.state(sentence=2) == (0, "dashed")
    colours = browser.style("section:first-of-type .cell", "backgroundColor")
    assert [i for i, colour in enumerate(colours) if not colour.endswith(", 0)")] == [4]


@pytest.mark.parametrize("release", ["Escape", " ", "Enter", "the same token", "the heading", "the table"])
def test_a_pin_holds_until_it_is_released_and_then_leaves_no_ring(browser, page, release):
    browser.open(page)
    browser.click("button", 1)
    browser.press("ArrowRight")  # after a key, a browser draws a ring around the focus
    browser.point("button", 5)
    assert browser.state() == (2, "solid")
    if release in KEY_CODES:
        browser.press(release)
    else:
        browser.click(*{"the same token": ("button", 2), "the heading": ("h1", 0), "the table": (".row", 3)}[release])
    assert browser.state() == (2, "dashed")
    browser.point("button", 5)
    assert browser.state() == (5, "dashed")


def test_the_keys_walk_along_a_sentence_and_stop_at_its_ends(browser, page):
    browser.open(page)
    browser.press("Tab")  # to the legend
    last = len(TRACES[0].steps) - 1
    walk = [("Tab", 0), ("ArrowLeft", 0), ("ArrowRight", 1), ("End", last), ("ArrowRight", last), ("Home", 0)]
    for key, t in walk:
        browser.press(key)
        assert browser.state() == (t, "solid")
    browser.press("Escape", " ")
    assert browser.state() == (0, "solid")


def test_the_keys_bring_the_panel_and_the_table_into_the_window(browser, page):
    def is_in_the_window(n):
        box = browser.box("section", n)
        return box["top"] >= 0 and box["bottom"] <= LAPTOP[1]

    browser.open(page)
    browser.press("Tab")
    for n in range(len(TRACES)):
        assert is_in_the_window(n) == (n == 0)
        browser.press("Tab")
        assert is_in_the_window(n)
    browser.each("body", "scrollTo(0, 0)")
    browser.press("ArrowRight")
    assert is_in_the_window(-1)


def test_a_phones_first_screen_has_the_sentence_and_its_panel_and_a_tap_pins(browser, page):
    browser.open(page, PHONE)
    assert browser.box(".sides")["bottom"] <= PHONE[1] and browser.each("html", "e.scrollWidth") == [PHONE[0]]
    browser.tap("button", 3)
    assert browser.state() == (3, "solid")
    browser.tap("summary")
    assert browser.state() == (3, "dashed")
    (legend,) = browser.each(".legend", "e.innerText")  # which is only the text that can be seen
    assert all(sign in legend for sign in ("␣", r"\n", "‹end›", "‹98›", "unsupported"))


def test_the_panel_explains_its_bars_and_a_doubt_about_a_copied_token(browser, page):
    browser.open(page)
    for t, is_copied in (2, True), (3, False):
        browser.point("button", t)
        text = browser.each("aside", "e.innerText")[0]
        assert "A bar is" in text and "doubtful: unsupported" in text and ("was copied, but" in text) == is_copied


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_forced_colours_keep_copied_and_generated_apart(browser, page, scheme):
    browser.open(page, forced_colors="active", prefers_color_scheme=scheme)
    for name in "backgroundColor", "boxShadow":
        copied, generated = browser.style("button", name)[:2]
        assert copied != generated
    assert browser.style("button", "color")[0] == browser.style("h1", "color")[0]
    assert "gradient" in browser.style(".bar", "backgroundImage")[0]


@pytest.mark.parametrize("words", ["ada is welsh", TRACES[0].sentence])
def test_a_notebooks_frame_is_tall_enough(browser, page, words):
    page.write_text(trace_page.frame(made_up(words)), "utf-8")
    browser.open(page)
    height = browser.box("iframe")["height"]
    page.write_text(browser.each("iframe", "e.srcdoc")[0], "utf-8")
    browser.open(page, (800, height))
    assert height / 2 < browser.box("html")["height"] <= height
