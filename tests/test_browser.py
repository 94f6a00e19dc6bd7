"""The served dashboard, in real Chromium."""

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


@pytest.fixture
def page(served):
    program = tool("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        arguments = [f"--disable-{feature}" for feature in _OFFLINE]
        browser = playwright.chromium.launch(executable_path=program, args=arguments)
        opened, problems = browser.new_page(base_url=served[1]), []
        opened.on("console", lambda m: m.type in ("error", "warning") and problems.append(m.text))
        opened.on("pageerror", problems.append)
        opened.on(
            "request", lambda r: r.url.startswith((served[1], "data:")) or problems.append(r.url)
        )
        yield opened
        assert problems == []


def click_on(page, element, x=0.5, y=0.5):
    box = element.bounding_box()
    spot = box["x"] + box["width"] * x, box["y"] + box["height"] * y
    page.mouse.move(*spot, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.click(*spot)


def test_from_the_overview_through_a_chart_to_an_event_its_diff_and_triage(served, page):
    page.goto("/")
    click_on(page, page.locator(".barlayer .point path").first)
    page.get_by_role("link", name="now compile to an unreachable body").click()
    expect(
        page.locator(".differs td", has_text=re.compile(r"^\s*unreachable$")).first
    ).to_be_visible()
    page.locator("#outputs").scroll_into_view_if_needed()
    expect(page.locator("#focus")).to_be_in_viewport()
    page.get_by_role("link", name="Assembly").click()
    expect(page.locator(".outputs")).to_contain_text(".entry")

    page.get_by_label("State").select_option("bug")
    page.get_by_label("Note").fill("<b>154772</b>")
    page.get_by_label("Token").fill("token")
    page.keyboard.press("Enter")
    expect(page.locator("dl")).to_contain_text("bug: <b>154772</b>")
    (triaged,) = served[0].events("--state", "bug")
    assert triaged["key"] == "rule:kernel-does-work"


def test_a_tile_of_the_heat_map_leads_to_its_event(page):
    page.goto("/tracks/releases")
    page.get_by_label("Target").select_option("nvptx64-nvidia-cuda")
    page.get_by_role("button", name="Filter").click()
    expect(page).to_have_url(re.compile(r"/tracks/releases\?target=nvptx64-nvidia-cuda$"))
    click_on(page, page.locator(".textpoint", has_text="B"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("Miscompile")


def test_a_point_of_a_line_leads_to_its_revision(page):
    page.goto("/facts?key=resource:vgprs&kernel=opencl-saxpy&level=O2")
    click_on(page, page.locator(".scatterlayer .point").first)
    expect(page).to_have_url(re.compile(r"/revisions/releases@20\.1\.8$"))


def test_every_page_fits_a_phone_in_the_dark(page):
    page.set_viewport_size({"width": 380, "height": 800})
    page.emulate_media(color_scheme="dark")
    for path in PAGES:
        page.goto(path)
        for chart in page.locator(".chart").all():
            expect(chart.locator(".main-svg").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, path
