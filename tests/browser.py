"""Open a page in headless Chromium, and watch what it does through the DevTools pipe."""

import json
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

# Unescaped, it would throw an error and ask for a file.
HOSTILE = "<script>x()</script><img src=x>"
_FLAGS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
_PATIENCE = 120  # Seconds.
_CONTENTS = """({
    text: document.body.textContent,
    chartText: [...document.querySelectorAll("svg text")].map(node => node.textContent),
    active: document.querySelectorAll("script, img, iframe, object, embed").length,
})"""


class _DevTools:
    def __init__(self, process):
        self.process, self.events, self.session, self.unread = process, [], {}, b""

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (reply := self.receive()):
            pass
        return reply["result"]

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium ended early"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]


@contextmanager
def _chromium():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    # Chromium listens on descriptor 3 and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [*shell, program, *_FLAGS, f"--user-data-dir={profile}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            deadline = threading.Timer(_PATIENCE, process.kill)
            deadline.start()
            try:
                yield _DevTools(process)
            finally:
                deadline.cancel()
                process.terminate()


def assert_safe_page(path, shows=()):
    """Check that a page asks for nothing, logs nothing, and has each of ``shows`` as text.

    Returns the texts inside its charts. The page's own security policy is switched off, so that
    it cannot hide a fault in the escaping.
    """
    address = Path(path).resolve().as_uri()
    with _chromium() as tools:
        tab = tools.call("Target.createTarget", url="about:blank")
        tools.session = tools.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Log", "Runtime"):
            tools.call(f"{domain}.enable")
        tools.call("Page.setBypassCSP", enabled=True)
        tools.call("Page.navigate", url=address)
        loaded = f"""new Promise(done => document.readyState == "complete" ? done()
            : addEventListener("load", done)).then(() => {_CONTENTS})"""
        answer = tools.call(
            "Runtime.evaluate", expression=loaded, awaitPromise=True, returnByValue=True
        )
    page = answer["result"]["value"]
    asked = [event["request"]["url"] for event in tools.seen("Network.requestWillBeSent")]
    assert [url for url in asked if not url.startswith("data:")] == [address], asked
    logged = tools.seen("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")
    assert not logged, logged
    assert not page["active"], "the page holds a script, an image or a frame"
    assert all(text in page["text"] for text in shows), f"the page lacks some of {shows}"
    return page["chartText"]
