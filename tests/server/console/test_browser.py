"""The console in Chromium."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from lab.objects import node, pod
from lab.processes import free_port
from lab.proxy import Proxy
from tests.support.helpers import write_snapshot

PATHS = ("/", "/nodes", "/node?name=worker-04", "/peer?id=rome", "/fit", "/what-if")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    made, errors = browser.new_page(), []
    made.on("pageerror", lambda error: errors.append(error))
    made.on("console", lambda said: "Content Security" in said.text and errors.append(said.text))
    yield made
    made.close()
    assert errors == []


def test_the_demo_moves_and_every_page_fits_a_phone_in_both_schemes_with_nothing_from_elsewhere(console, tab):
    demo, asked = console("--demo"), []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(demo.url)
    expect(tab.get_by_role("table", name="Peers").get_by_role("link")).to_have_text(
        ["milan", "oslo", "rome", "(any other)"]
    )
    expect(tab.get_by_role("table", name="Recent evictions")).to_contain_text("worker-03")
    tab.get_by_role("link", name="rome").click()
    expect(tab.get_by_role("table", name="History")).to_contain_text(
        "the agent on node worker-03 withdrew its loan"
    )
    tab.set_viewport_size({"width": 320, "height": 640})
    backgrounds = set()
    for path, scheme in zip(PATHS, ("light", "dark") * 3, strict=True):
        tab.emulate_media(color_scheme=scheme)
        tab.goto(demo.url + path)
        assert tab.evaluate("document.documentElement.scrollWidth") == 320, path
        backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
    assert all(url.startswith(demo.url) for url in asked)


def test_a_keyboard_searches_opens_a_node_and_keeps_its_place_through_an_update(console, tab, tmp_path):
    nodes = [node(f"n{number}") for number in range(200)]
    tab.goto(
        console("--snapshot", snapshot := write_snapshot(tmp_path / "cluster.json", *nodes)).url + "/nodes"
    )
    expect(tab.locator(".map a")).to_have_count(200)
    for key in ("Tab", "Enter", "Tab", *"n199", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator(".tile")).to_have_count(1)
    for key in ("Tab", "Enter", *["Tab"] * 5):
        tab.keyboard.press(key)
    expect(link := tab.get_by_role("table").get_by_role("link", name="n199")).to_be_focused()
    write_snapshot(snapshot, *nodes[:-1], node("n199", unschedulable=True))
    expect(tab.get_by_role("table")).to_contain_text("cordoned")
    expect(link).to_be_focused()
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Node n199")


def test_the_forms_answer_and_an_update_leaves_what_was_typed(console, tab, tmp_path):
    snapshot = write_snapshot(tmp_path / "cluster.json", node())
    tab.goto((url := console("--snapshot", snapshot).url) + "/fit")
    tab.get_by_role("button", name="Count").click()
    expect(tab.locator("#answer")).to_contain_text("4 replicas fit")
    tab.goto(url + "/what-if")
    tab.get_by_label("Policy").fill("share: 50")
    with tab.expect_request("**/what-if"):
        write_snapshot(snapshot, node(), pod(requests={"cpu": "2"}))
    tab.get_by_role("button", name="Compare").click()
    expect(tab.get_by_role("row").filter(has_text="cpu")).to_contain_text("-3 cores")


def test_empty_and_lost_states_say_what_to_do_and_the_page_comes_back(console, tab, tmp_path):
    snapshot = write_snapshot(tmp_path / "cluster.json", pod(on=None))
    first = console("--snapshot", snapshot, port=(port := free_port()))
    tab.goto(first.url)
    expect(tab.get_by_text("This cluster has no nodes yet")).to_be_visible()
    first.kill()
    expect(tab.get_by_role("alert")).to_contain_text("Connection lost")
    console("--snapshot", write_snapshot(snapshot, node()), port=port)
    expect(tab.get_by_text("allocatable on 1 node")).to_be_visible()
    expect(tab.get_by_role("alert")).to_be_hidden()


def test_a_loading_page_fills_in(console, tab, tmp_path):
    os.mkfifo(pipe := tmp_path / "cluster.json")
    tab.goto(console("--snapshot", pipe, ready=False).url)
    expect(tab.get_by_role("heading", level=1)).to_have_text("Reading the cluster")
    pipe.write_text(json.dumps(node()))
    expect(tab.get_by_role("heading", level=1)).to_have_text("Overview")


def test_old_figures_are_marked_while_the_api_server_is_away(cluster, console, tab, tmp_path):
    cluster.api.create(node())
    with Proxy(cluster.api.port) as proxy:
        tab.goto(
            console("--kubeconfig", cluster.write_kubeconfig(tmp_path / "kubeconfig", port=proxy.port)).url
        )
    expect(tab.get_by_role("status")).to_contain_text("These figures may be old")
    expect(tab.get_by_text("allocatable on 1 node")).to_be_visible()
