"""The console's main jobs, in Chromium."""

import json
from urllib.parse import quote, urlsplit

import pytest

from harness import Processes, wait_until
from harness.http_client import Http
from harness.http_gateway import HttpGateway, start_ui
from harness.locks import start_holder, start_waiter
from harness.principals import config_of, issue

pytestmark = pytest.mark.long

ENTER, ESCAPE, CONTROL = "\ue007", "\ue00c", "\ue009"
MARKUP = "<img src=x onerror=alert(1)>"
NAMES = [MARKUP, "\"'><script>alert(1)", "a?b#c&d=%2e%2e+\\", "gpj.\u202eexe", "שלום", "w" * 240]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from harness.browser import Browser  # Only the long tests have Selenium installed.

    with Processes(tmp_path_factory.mktemp("browser")) as processes, Browser(processes) as started:
        yield started


@pytest.fixture
def page(browser):
    first = browser.driver.current_window_handle
    browser.driver.switch_to.new_window("tab")
    browser.emulate()
    yield browser
    faults = browser.faults()
    browser.driver.close()
    browser.driver.switch_to.window(first)
    assert faults == []


@pytest.fixture
def small(make_cell):
    """Its revisions, tokens and sessions are too large for a JavaScript number."""
    return make_cell(replicas=1, init_options=["--first-revision", 2**60 + 1])


def show(page, cell, view, *options):
    page.open(start_ui(cell, *options)[1], view)


def spelled(text):
    return text.replace("\u202e", "U+202E").replace("\x1b", "U+001B").replace("\0", "U+0000")


def test_a_fail_over_is_ridden_out_and_marked_on_the_plots(page, cell):
    old = cell.master()
    cell.pawl("set", "/a", "before")
    show(page, cell, "cell")
    page.see("Healthy", f"Replica {old} is master", "It can take 2 failures")

    def changes_show():
        cell.pawl("set", "/a", "before")
        return page.texts(".readings .series-1 strong")[0] not in ("0", "–")

    wait_until(changes_show)
    page.go("tree/a")
    page.see("before")
    cell.kill(old)
    new = cell.master(other_than=old)
    cell.pawl("set", "/a", "after")
    page.see("after", within=".listing")
    page.go("cell")
    page.see("Degraded", "It can take 1 failure.", "unreachable")
    page.see(f"{old} → ", within=".plot .failover")
    page.see(f"Replica {new} is master")


def test_old_data_is_called_stale_until_the_cell_or_the_gateway_is_back(page, make_cell):
    cell = make_cell(replicas=3)
    cell.pawl("set", "/a", "kept")
    gateway = HttpGateway(cell).start()
    page.open(gateway.console_url, "tree/a")
    page.see("kept", "Live")

    followers = cell.followers()
    cell.kill(*followers)
    page.see("Stale: this is how things stood", "kept")
    assert page.driver.title.startswith("Stale")
    cell.start_all()
    wait_until(lambda: page.texts(".condition") == ["Live"])

    gateway.kill()
    page.see("Stale", "The gateway does not answer", "kept")
    cell.pawl("set", "/a", "newer")
    gateway.start()
    page.see("newer")
    wait_until(lambda: not page.texts(".stale-notice"))


def test_an_eviction_names_what_is_held_and_the_timeline_shows_the_lock_pass(page, small):
    holder = start_holder(small, "/job", "--label", "stuck")
    start_holder(small, "/other")
    waiter = start_waiter(small, "/job")
    session = small.pawl_json("locks", "/job")["locks"][0]["session"]
    show(page, small, "locks")
    page.see("2 locks, 1 waiting", str(holder.token))
    page.press("/")
    page.press("STUCK")
    wait_until(lambda: page.texts("tbody .path") == ["/job"])
    page.click("/job")

    page.click(f"Evict session {session}")
    page.see("/job", "stuck", f"pid {holder.pid}", within="dialog")
    assert page.texts("dialog .path") == ["/job"]
    page.press(ENTER)
    wait_until(lambda: not page.texts("dialog[open]"))
    assert not any(each["evicted"] for each in small.pawl_json("sessions")["sessions"])

    page.click(f"Evict session {session}")
    page.click("Evict the session")
    page.click("Close")
    assert holder.finish() != 0
    token = waiter.wait_for_lines(3)[1]
    wait_until(lambda: page.texts(".bar") == [str(holder.token), token])
    assert page.texts(".bar.good") == [token]


def test_an_edit_that_meets_another_shows_the_conflict_and_overwrites_nothing(page, small):
    small.pawl("set", "/a", "one\n")
    show(page, small, "tree/a")
    page.click("Edit")
    page.find("textarea").send_keys("mine\n")
    small.pawl("set", "/a", "one\ntheirs\n")
    page.see("The file has changed since you began")
    page.go("locks")
    page.go("tree/a")
    page.click("Save")
    page.see("Not saved", "admin wrote revision")
    assert (page.texts(".removed"), page.texts(".added")) == (["theirs"], ["mine"])
    assert small.pawl("get", "/a").stdout == "one\ntheirs\n"

    seen = small.pawl_json("stat", "/a")["revision"]
    small.pawl("rm", "/a")
    page.click(f"Replace revision {seen}")
    page.see("The file was deleted")
    small.pawl("get", "/a", status=1)
    page.click("Create it again")
    page.see("mine", "Details")
    assert small.pawl("get", "/a").stdout == "one\nmine\n"


def test_an_edit_changes_only_what_was_typed(page, small):
    show(page, small, "tree")
    for name, stored, typed, added in [
        ("crlf", "\ufeffa\r\n\0\u202e\r\n".encode(), "b\n", b"b\r\n"),
        ("mixed", b"a\r\nb\nc\r", " 21", b"!"),
        ("binary", bytes(range(256)), " fF", b"\xff"),
    ]:
        small.pawl("set", f"/{name}", "-", input=stored)
        page.go(f"tree/{name}")
        page.click("Edit")
        page.find("textarea").send_keys(typed, CONTROL, ENTER)
        page.see("Details")
        assert small.pawl("get", f"/{name}", text=False).stdout == stored + added


def test_history_has_each_writer_and_what_they_changed(page, small):
    small.pawl("acl", "grant", "ada", "/d")
    small.pawl("set", "/d/a", '{"big":12345678901234567890,"colour":"red"}')
    ada = config_of(issue(small, "ada"))
    show(page, small, "tree/d/a")
    page.see('"big": 12345678901234567890,')
    page.click("Hex")
    page.see("7b 22 62 69 67")
    page.click("History")
    page.see("created")
    small.pawl("set", "/d/a", '{"big":12345678901234567890,"colour":"blue"}', *ada)
    wait_until(lambda: page.texts(".removed") == ['  "colour": "red"'])
    assert page.texts(".added") == ['  "colour": "blue"']
    assert page.texts(".versions strong") == ["ada", "admin"]
    small.pawl("rm", "/d/a")
    page.see("deleted", within=".versions")


def test_a_long_history_shows_its_newest_writes_and_says_when_contents_are_gone(page, small):
    gateway = HttpGateway(small).start()
    web = Http(gateway)
    revisions = [web.put("/v1/nodes/a", f"write {i}").json["revision"] for i in range(4500)]
    page.open(gateway.console_url, "tree/a?tab=history")
    page.see("write 4499", "has any earlier events")
    assert page.texts(".versions .mono")[:100] == [str(each) for each in revisions[:-101:-1]]
    for _ in range(20):
        web.put("/v1/nodes/b", bytes(2**20))
    page.go(f"tree/a?tab=history&at={revisions[-2]}")
    page.see("These contents are no longer kept")


def test_a_difference_is_a_shortest_way_from_one_text_to_the_other(page, small):
    show(page, small, "cell")
    wrong = page.script(
        """return import("./console/data/diff.js").then(({diff}) => {
            let seed = 1;
            const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
            const lines = () => Array.from({length: random(12)}, () => "abc"[random(3)]);
            const common = (a, b) => a.reduce((above, x) => b.reduce((row, y, j) =>
                [...row, x === y ? above[j] + 1 : Math.max(above[j + 1], row[j])], [0]),
                Array(b.length + 1).fill(0)).at(-1);
            return Array.from({length: 3000}, () => [lines(), lines()]).filter(([a, b]) => {
                const side = (signs) => diff(a, b)
                    .filter((it) => signs.includes(it.sign)).map((it) => it.text).join("");
                return side(" -") !== a.join("") || side(" +") !== b.join("") ||
                    side(" ").length !== common(a, b);
            });
        })"""
    )
    assert wrong == []


def test_hostile_names_and_contents_stay_text_and_fit_a_phone(page, small):
    contents = f"{MARKUP}</code><script>alert(1)</script>\x1b[2J\0\u202eevil"
    for name in NAMES:
        small.pawl("set", "-p", f"/d/{name}", "-", input=contents)
        start_holder(small, f"/d/{name}", "--label", f"{MARKUP}\u202e")
    page.emulate(width=360, height=740)
    show(page, small, "cell")

    def visit(view, *words):
        page.go(view)
        page.see(*map(spelled, words), within="main")
        assert page.texts("main img, main script") == []
        assert "\u202e" not in page.texts("body")[0] + page.driver.title
        assert page.script("return document.documentElement.scrollWidth") <= 360, view

    visit("cell", "Replicas")
    visit("locks", *NAMES)
    visit("sessions", f"{MARKUP}\u202e")
    visit("principals", "admin")
    for name in NAMES:
        visit("tree/d", name)
        page.click(spelled(name))
        page.see(spelled(contents))
        visit(f"tree/d/{quote(name)}?tab=history", contents)
        visit(f"lock/d/{quote(name)}", name, "holding")


def test_the_largest_contents_are_shown_in_steps(page, small):
    show(page, small, "tree")
    half = 2**19
    for i, contents in enumerate([b"\n" * 2 * half, b"[" * half + b"]" * half, b"\xff" * 2 * half]):
        small.pawl("set", f"/{i}", "-", input=contents)
        page.go(f"tree/{i}")
        page.see("Show more")
        before = len(page.texts(".listing > div"))
        page.click("Show more")
        wait_until(lambda: before < len(page.texts(".listing > div")) < 5000)


def test_a_directory_of_200000_is_paged_and_searched_without_reading_it_all(page, small):
    small.pawl("mkdir", "/big")
    for start in range(0, 200_000, 10_000):
        creates = [{"op": "create", "path": f"/big/n{start + i:06}"} for i in range(10_000)]
        small.pawl("txn", "-", input=json.dumps({"then": creates}))

    def shows(start, count=100):
        names = [f"n{start + i:06}" for i in range(count)]
        wait_until(lambda: page.texts(".child") == names, f"names from {start}")

    show(page, small, "tree/big")
    page.see("200,000 nodes")
    shows(0)
    page.click("Next")
    shows(100)
    page.click("Previous")
    shows(0)
    page.press("/")
    page.press("n19990")
    shows(199_900, 10)
    page.press("0")
    shows(199_900, 1)
    page.driver.refresh()
    shows(199_900, 1)
    small.pawl("set", "/big/n199900-new", "x")
    page.see("n199900-new")
    sizes = "performance.getEntriesByType('resource').map((each) => each.encodedBodySize)"
    assert 0 < page.script(f"return Math.max(...{sizes})") < 100_000


def test_a_principal_sees_only_what_it_may_read_and_its_use_beside_its_quota(page, small):
    small.pawl("set", "/secret", "hunter2")
    start_holder(small, "/secret", "--label", "covert")
    small.pawl("acl", "grant", "ada", "/ada")
    small.pawl("quota", "set", "ada", "--nodes", "10")
    ada = config_of(issue(small, "ada"))
    small.pawl("set", "/ada/note", "hers", *ada)
    start_holder(small, "/ada/note", "--label", "overt", *ada)
    show(page, small, "principals", *ada)
    page.see("1 of 10")
    assert page.texts("tbody bdi") == ["ada"]
    page.go("sessions")
    page.see("overt")
    assert "covert" not in page.texts("body")[0]
    for view in "tree/secret", "tree/secret?tab=history", "lock/secret", "locks":
        page.go(view)
        page.see("You may not see this")
    page.find("[name=path]").send_keys("ada", ENTER)
    page.click("/ada/note")
    page.click(f"Evict session {small.pawl_json('locks', '/ada')['locks'][0]['session']}")
    page.see("/ada/note", "it may hold others", within="dialog")

    page.go("tree/ada/note")
    page.see("hers")
    small.pawl("acl", "revoke", "ada", "/ada")
    page.see("You may not see this")
    assert "hers" not in page.texts("main")[0]


def test_the_keyboard_reaches_each_section_and_keeps_its_row_through_updates(page, small):
    show(page, small, "cell")
    page.see("Healthy")
    page.press("2")
    page.see("No lock is held here")
    start_holder(small, "/a")
    start_holder(small, "/b")
    page.see("2 locks")
    page.press("j")
    page.press("j")
    start_waiter(small, "/b")
    wait_until(lambda: page.texts("tbody .path") == ["/b", "/a"])
    page.press(ENTER)
    page.see("/b", within="h1")
    for key, heading in zip("3451", ["/", "Sessions", "Principals", "Healthy"]):
        page.press(key)
        wait_until(lambda: page.texts("h1") == [heading])
    page.press("?")
    page.see("Keyboard shortcuts", within="dialog[open]")
    page.press(ESCAPE)
    wait_until(lambda: not page.texts("dialog[open]"))


def test_the_page_follows_the_theme_and_fetches_nothing_from_elsewhere(page, small):
    show(page, small, "cell")
    page.see("Healthy")
    red = "return parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.script(red) > 200
    page.emulate(theme="dark")
    assert page.script(red) < 50
    fetched = page.script("return performance.getEntriesByType('resource').map((it) => it.name)")
    assert {urlsplit(url).netloc for url in fetched} == {urlsplit(page.driver.current_url).netloc}


def test_the_token_leaves_the_address_reaches_new_tabs_and_is_asked_for_if_wrong(page, small):
    gateway = HttpGateway(small).start()
    page.open(gateway.console_url, "sessions")
    page.see("http gateway")
    address, first = page.driver.current_url, page.driver.current_window_handle
    assert address == f"http://{gateway.address}/#/sessions"
    page.driver.switch_to.new_window("tab")
    page.driver.get(address)
    page.see("http gateway")
    page.driver.close()
    page.driver.switch_to.window(first)

    gateway.kill()
    gateway.token_file.unlink()
    gateway.start()
    page.see("does not accept that token")
    assert "http gateway" not in page.texts("body")[0]
    page.find("[name=token]").send_keys(gateway.token, ENTER)
    page.see("http gateway")
    page.driver.refresh()
    page.see("http gateway")


def test_a_browser_with_no_token_signs_in_and_reaches_the_view_it_asked_for(page, small):
    gateway = HttpGateway(small).start()
    page.open(f"http://{gateway.address}/", "sessions")
    page.find("#token").send_keys("wrong", ENTER)
    page.see("not this gateway's token")
    page.find("#token").clear()
    page.find("#token").send_keys(gateway.token, ENTER)
    page.see("http gateway")
    assert page.driver.current_url == f"http://{gateway.address}/#/sessions"


def test_a_token_works_in_the_address_as_it_is_and_a_stale_one_there_is_forgotten(page, small):
    gateway = HttpGateway(small, token_file=small.folder / "own-token")
    gateway.token_file.write_text("a+token/in+base64+form==")
    gateway.start()
    page.driver.get(f"http://{gateway.address}/?token=stale#/sessions")
    page.find("#token").send_keys(gateway.token, ENTER)
    page.see("http gateway")
    page.script("sessionStorage.clear()")
    page.open(gateway.console_url, "sessions")
    page.see("http gateway")
