import html
from urllib.parse import quote

import pytest

from lab.objects import node, pod
from tests.support.helpers import one_message, run_cli, write_policy, write_snapshot

NASTY = "<script>alert(1)</script>\u202e/..?#"


@pytest.fixture
def page(console, tmp_path):
    snapshot = write_snapshot(tmp_path / "cluster.json", node(), pod("job", {"cpu": "2"}, origin="rome"))
    policy = write_policy(tmp_path / "policy.json", peers=[{"id": "oslo"}])
    return console("--snapshot", snapshot, "--policy", policy, "--allow-host", "console.example")


def test_a_foreign_host_or_origin_is_refused_and_every_reply_has_the_policy(page):
    for headers, status in (
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "console.example", "Origin": "https://console.example"}, 200),
        ({"Host": "evil.example"}, 403),
        ({"Host": "localhost.evil.example"}, 403),
        ({"Host": "evil.example@localhost"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ):
        for path, form in (("/", None), ("/static/console.js", None), ("/what-if", {"policy": "share: 1"})):
            reply = page.send(path, form, **headers)
            assert reply.status_code == status, headers
            assert reply.headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert page.send("/events", Host="evil.example").status_code == 403


def test_bad_input_gets_one_message_and_the_text_comes_back(page):
    for path, field, text, words in (
        ("/what-if", "policy", "shares: 80\n# </textarea>", "the policy: shares: unknown key"),
        ("/fit", "manifest", "kind: Service\n# </textarea>", "the manifest: "),
    ):
        reply = page.send(path, {field: text})
        assert (reply.status_code, reply.text.count("</textarea>")) == (400, 1)
        assert words in reply.text
        assert text in html.unescape(reply.text)
    assert page.send("/fit", {"manifest": "x" * (3 << 20)}).status_code == 413
    statuses = [
        page.send(path).status_code
        for path in ("/node?name=none", "/none", "/nodes?page=-1", f"/peer?id={'x' * 300}")
    ]
    assert statuses == [404, 404, 200, 400]


def test_what_if_changes_nothing_and_dials_no_upstream(page, serve, tmp_path):
    upstream = serve("--snapshot", tmp_path / "cluster.json")
    before = page.send("/peer?id=rome").text
    reply = page.send(
        "/what-if", {"policy": f"share: 10\r\npools: [{{}}, {{upstream: '{upstream.address}'}}]"}
    )
    assert all(words in reply.text for words in ("-6 cores", "rome would hold 1.2 cores", "not compared"))
    assert page.send("/peer?id=rome").text.partition("<h1>")[2] == before.partition("<h1>")[2]
    assert "calls_total{" not in upstream.get("/metrics").text


def test_names_stay_text_on_every_page(console, tmp_path):
    items = (node(NASTY), pod(NASTY, {"cpu": "2"}, on=NASTY, origin=NASTY))
    policy = write_policy(tmp_path / "policy.json", pools=[{"name": "<b>pool"}])
    page = console("--snapshot", write_snapshot(tmp_path / "cluster.json", *items), "--policy", policy)
    for path in ("/", "/nodes?q=", "/node?name=", "/peer?id="):
        reply = page.send(path + quote(NASTY, safe="") * (path != "/"))
        assert (reply.status_code, "&lt;script&gt;alert(1)&lt;/script&gt;\\u202e" in reply.text) == (
            200,
            True,
        )
        assert not any(raw in reply.text for raw in ("<script>alert", "<b>pool", "\u202e"))


def test_the_demo_takes_no_cluster():
    assert "--demo brings its own" in one_message(run_cli("console", "--demo", "--policy", "p.yaml"), 2)
