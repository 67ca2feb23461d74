"""One server with keys, and one browser.

They last for a module only, since Playwright holds the thread's event loop while it runs.
"""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

import aspectkg
from aspectkg_gateway.keys import add_key
from tests.fake_web import FakeWeb
from tests.page.support import furnish
from tests.servers import missing, need
from tests.support import serving

AXE = Path(__file__).parents[2] / ".tools/npm/node_modules/axe-core/axe.min.js"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def site(sample, sample_folder, tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    folder = shutil.copytree(sample_folder, root / "graph")
    images = furnish(folder, sample.parent, root)
    keys = {scope: add_key(root / "keys", scope, scope) for scope in ("read", "write")}
    with (
        FakeWeb() as web,
        serving(folder, **web.environment(api_keys_file=root / "keys")) as server,
        aspectkg.open_graph(server.url, api_key=keys["write"]) as graph,
    ):
        yield SimpleNamespace(**vars(server), graph=graph, keys=keys, images=images, web=web)


@pytest.fixture(scope="module")
def browser(site):
    program = need("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(site, browser):
    """Opens a view. Any console error fails the test, but for a status that it `expects`."""
    errors, contexts = [], []

    def check_address(request):
        own = request.url.removeprefix("blob:").startswith(site.url)
        if not own or any(key in request.url for key in site.keys.values()):
            errors.append(f"A request for {request.url}")

    def open_view(view, key="write", expects=(), **options):
        contexts.append(context := browser.new_context(**options))
        context.set_default_timeout(PATIENCE_MS)
        if key:
            context.add_init_script(f"sessionStorage.setItem('aspectkg-key', {site.keys[key]!r})")
        page = context.new_page()

        def note(message):
            if message.type == "error" and not any(f"of {s} " in message.text for s in expects):
                errors.append(message.text)

        page.on("console", note)
        page.on("pageerror", errors.append)
        page.on("dialog", lambda dialog: (errors.append("A script ran."), dialog.dismiss()))
        page.on("request", check_address)
        page.goto(f"{site.url}/#/{view}")
        return page

    yield open_view
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture(scope="module")
def audit():
    """Gives the serious and critical findings of axe on a page."""
    if not AXE.exists():
        missing("axe-core is missing. Install npm, and run `make tools`.")

    def findings(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text())
        violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
        return [
            (violation["id"], [node["html"] for node in violation["nodes"]])
            for violation in violations["violations"]
            if violation["impact"] in ("serious", "critical")
        ]

    return findings
