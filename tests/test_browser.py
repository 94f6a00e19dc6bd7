"""The served dashboard, in real Chromium."""

import json
import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.machine import tool
from tests.support.workspace import Workspace
from tests.test_dashboard import PAGES

pytestmark = pytest.mark.slow

_OFFLINE = ["background-networking", "component-update", "sync", "quic", "gpu"]
GFX906 = "amdgcn-amd-amdhsa:gfx906"
PHONE = 375
_OFF_THE_SCREEN = """elements => elements.filter(element => {
    const { left, right } = element.getBoundingClientRect();
    return left < 0 || right > innerWidth;
}).map(element => element.textContent)"""


@pytest.fixture(scope="module")
def served(sample, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("served"))
    for path in sample.folder.glob("kerneldrift.*"):
        shutil.copy(path, workspace.folder)
    environment = os.environ | {"KERNELDRIFT_TRIAGE_TOKEN": "token"}
    command = workspace.command("serve", "--port", "0")
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield workspace, re.search(r"http://127.0.0.1:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    program = tool("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        arguments = [f"--disable-{feature}" for feature in _OFFLINE]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture
def page(served, browser):
    expect.set_options(timeout=20_000)  # Plotly takes seconds to load on a busy machine.
    with browser.new_page(base_url=served[1]) as opened:
        opened.problems = problems = []
        opened.on("console", lambda m: m.type in ("error", "warning") and problems.append(m.text))
        opened.on("pageerror", problems.append)
        opened.on(
            "request", lambda r: r.url.startswith((served[1], "data:")) or problems.append(r.url)
        )
        yield opened
        assert problems == []


def click_on(page, element, x=0.5, y=0.5):
    element.scroll_into_view_if_needed()
    box = element.bounding_box()
    spot = box["x"] + box["width"] * x, box["y"] + box["height"] * y
    page.mouse.move(*spot, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.click(*spot)


def ignore_and_be_refused(page, token, status):
    page.get_by_label("State").select_option("ignored")
    page.get_by_label("Token").fill(token)
    with page.expect_console_message(lambda message: str(status) in message.text):
        page.keyboard.press("Enter")
    page.problems.clear()


def test_from_the_overview_through_a_chart_to_an_event_its_diff_and_triage(served, page):
    page.goto("/")
    click_on(page, page.locator(".barlayer .point path").first)
    page.get_by_role("link", name="now compile to an unreachable body").click()
    expect(
        page.locator(".differs td", has_text=re.compile(r"^\s*unreachable$")).first
    ).to_be_visible()
    page.locator("#outputs").scroll_into_view_if_needed()
    expect(page.locator("#focus")).to_be_in_viewport()
    page.get_by_role("link", name="Assembly", exact=True).click()
    expect(page.locator(".outputs")).to_contain_text(".entry")

    page.get_by_label("State").select_option("bug")
    page.get_by_label("Note").fill("<b>154772</b>")
    page.get_by_label("Token").fill("token")
    page.keyboard.press("Enter")
    expect(page.locator("dl")).to_contain_text("bug: <b>154772</b>")
    (triaged,) = served[0].events("--state", "bug")
    assert triaged["key"] == "rule:kernel-does-work"


def test_a_stale_tab_is_refused_and_told_what_changed(served, page):
    page.goto("/events/2")
    served[0].run("triage", 2, "--state", "expected", "--note", "Known upstream")
    ignore_and_be_refused(page, "token", 409)
    expect(page.locator("main")).to_contain_text("state went from new to expected")
    expect(page.locator(".note")).to_have_text("Known upstream")
    assert served[0].events("--state", "ignored") == []
    page.get_by_role("button", name="Save triage").click()
    expect(page.locator("dl")).to_contain_text("ignored")


def test_a_note_of_several_lines_survives_the_form_and_a_wrong_token(served, page):
    served[0].run("triage", 3, "--state", "expected", "--note", "One\n\n  two")
    page.goto("/events/3")
    ignore_and_be_refused(page, "wrong", 403)
    expect(page.get_by_role("alert")).to_contain_text("token is wrong")
    expect(page.get_by_label("Token")).to_have_value("")
    page.get_by_label("Token").fill("token")
    page.keyboard.press("Enter")
    expect(page.locator("dl")).to_contain_text("ignored")
    assert page.request.get("/api/v1/events/3").json()["note"] == "One\n\n  two"


def test_from_a_tile_through_its_events_to_the_cell_and_its_source(page):
    page.goto("/tracks/releases")
    page.get_by_label("Target").select_option("nvptx64-nvidia-cuda")
    page.get_by_role("button", name="Filter", exact=True).click()
    expect(page).to_have_url(re.compile(r"/tracks/releases\?target=nvptx64-nvidia-cuda$"))
    click_on(page, page.locator(".textpoint", has_text="B"))
    expect(page.locator(".events .badge.broken")).to_have_count(2)
    page.get_by_role("link", name="unreachable body").click()
    page.get_by_role("link", name="Source, commands and facts").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("sm_75 O2")
    page.get_by_text("Commands").first.click()
    expect(page.locator("pre", has_text="-O2").first).to_be_visible()
    page.get_by_role("link", name="Source", exact=True).click()
    expect(page.locator(".outputs")).to_contain_text("kernel void")


def test_a_point_of_a_line_leads_to_its_event_or_else_its_cell(page):
    page.goto("/facts?key=resource:vgprs&kernel=opencl-saxpy&level=O0")
    click_on(page, page.locator(".scatterlayer .trace").first.locator(".point").last)
    expect(page).to_have_url(re.compile(r"/events/\d+"))
    expect(page.locator("#changes")).to_contain_text("resource:vgprs")
    page.go_back()
    click_on(page, page.locator(".scatterlayer .point").first)
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"opencl-saxpy {GFX906} O0")
    expect(page.locator(".outputs")).to_contain_text("releases@20.1.8")


def test_filters_carry_from_page_to_page_until_they_are_removed(page):
    page.goto("/events")
    page.get_by_label("Kernel", exact=True).fill("hip-*")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"kernel=hip"))
    for name in ("Runs", "Parity", "Overview", "Resources"):
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("link", name="kernel: hip-*")).to_be_visible()
        expect(page.get_by_text("cannot apply")).to_have_count(int(name == "Runs"))
    expect(page.locator("#kernels")).not_to_contain_text("opencl-saxpy")
    page.get_by_role("link", name="kernel: hip-*").click()
    expect(page.locator("#kernels")).to_contain_text("opencl-saxpy")


def test_from_a_bar_of_hurt_kernels_to_the_assembly_of_the_worst(page):
    page.goto("/resources")
    click_on(page, page.locator(".barlayer .trace").last.locator(".point path").first)
    expect(page.locator("th[aria-sort]")).to_have_text("registers")
    worst = page.locator("#kernels tbody tr").first
    expect(worst.locator("[data-label=registers] .hurt")).to_be_visible()
    worst.get_by_role("link").click()
    expect(page.locator(".outputs .differs", has_text="v_").first).to_be_attached()


def test_the_keyboard_alone_leads_from_a_chart_to_a_cell(page):
    page.goto("/tracks/releases?kernel=hip-saxpy&level=O2&side=device")
    page.get_by_role("button", name="Filter", exact=True).focus()
    for key in ("Tab", "Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(page.locator(":focus")).to_have_text("not compared")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"hip-saxpy {GFX906} O2")


def test_every_page_fits_a_phone_and_each_chart_has_a_table_of_its_links(page):
    page.set_viewport_size({"width": PHONE, "height": 800})
    page.emulate_media(color_scheme="dark")
    for path in PAGES:
        page.goto(path)
        for figure in page.locator("figure").all():
            expect(figure.locator(".xtick, .ytick").first).to_be_attached()
            labels = figure.locator(".xtick text, .ytick text, .annotation text, .legendtext")
            assert labels.evaluate_all(_OFF_THE_SCREEN) == [], path
            traces = json.loads(figure.locator("script").text_content())["data"]
            own = set(re.findall(r'"(/[^"]+)"', json.dumps([t.get("customdata") for t in traces])))
            listed = figure.locator("td a").evaluate_all(
                "as => as.map(a => a.getAttribute('href'))"
            )
            assert listed and own <= set(listed), path
        assert page.locator(".differs td").evaluate_all(_OFF_THE_SCREEN) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE, path
