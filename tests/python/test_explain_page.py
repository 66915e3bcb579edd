"""The page of `explain --html`, in Chromium."""

import re
import shutil

import explained
import pytest
from explained import AWKWARD, ROOT, all_steps, command
from playwright.sync_api import expect, sync_playwright

import plait

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    assert program, "run scripts/require.sh browser"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page(
            viewport={"width": 1440, "height": 900}, offline=True
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. It must raise no error or dialog, and ask for nothing else."""
    path, incidents = tmp_path / "page.html", []
    listeners = {
        "pageerror": lambda error: incidents.append(error.stack),
        "console": lambda message: incidents.append(message.text),
        "dialog": lambda dialog: (incidents.append(dialog.message), dialog.dismiss()),
        "request": lambda request: request.url == path.as_uri() or incidents.append(request.url),
    }

    def open_page(html, address=""):
        path.write_bytes(html if isinstance(html, bytes) else html.encode())
        browser.goto(path.as_uri() + address)
        return browser

    for event, listener in listeners.items():
        browser.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        browser.remove_listener(event, listener)
    assert not incidents


def selected(page):
    return int(page.locator("#details h2 .faint").inner_text()[1:])


def section(page, title):
    return page.locator(f"#details section[aria-label='{title}']")


def line_of(words):
    lines = (ROOT / "examples/gpt2.py").read_text().splitlines()
    (number,) = (at + 1 for at, line in enumerate(lines) if words in line)
    return number


def test_a_kernel_of_gpt2_shows_its_source_reasons_schedule_and_code(visit):
    report = explained.gpt2()
    step = next(s for s in report.to_dict()["steps"] if s.get("scheduler") == "attention")
    page = visit(report.to_html())
    assert report.kernels > 100
    expect(page.locator("#counts")).to_contain_text(f"{report.kernels} kernels")
    expect(page.locator("#details")).to_contain_text("Operand of a matrix product")
    page.locator(f"#step-{step['id']}").click()
    expect(section(page, "Source")).to_contain_text("shares = jax.nn.softmax(")
    expect(section(page, "Why fusion stopped")).to_contain_text("belongs to an attention kernel")
    assert (
        section(page, "Schedule").locator("pre").text_content()
        == report.to_dict()["schedules"][step["kernel"]]
    )
    expect(section(page, "Code")).to_contain_text(step["symbol"])
    expect(section(page, "The same kernel runs at").locator(".link")).to_have_count(11)
    expect(page.locator("#graph .track.in")).to_have_count(3)
    expect(page.locator("#memory .block.out")).to_have_count(1)
    page.wait_for_url(f"**#{step['id']}")


def test_the_keys_walk_the_graph_of_gpt2(visit):
    steps = explained.gpt2().to_dict()["steps"]
    page = visit(explained.gpt2().to_html(), "#60")
    expect(page.locator("#step-60")).to_be_in_viewport()
    page.keyboard.press("ArrowDown")
    assert selected(page) == 61
    page.keyboard.press("ArrowRight")
    assert 61 in [read.get("from") for read in steps[selected(page)]["reads"]]
    reads = steps[selected(page)]["reads"]
    page.keyboard.press("ArrowLeft")
    assert selected(page) in [read.get("from") for read in reads]
    page.keyboard.press("End")
    expect(page.locator(f"#step-{len(steps) - 1}")).to_be_in_viewport()
    assert page.locator("#graph [role=option]").count() < len(steps) / 2
    page.keyboard.press("?")
    expect(page.locator("#help")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(page.locator("#details h2")).to_have_text("Summary")


def test_search_and_selection_are_shared_by_all_views(visit):
    data = explained.gpt2().to_dict()
    page = visit(explained.gpt2().to_html())
    page.keyboard.type("/h.11.mlp.c_fc.weight\n")
    expect(page.locator("#found")).to_have_text(f"1 of {len(data['steps'])}")
    assert "weights['h.11.mlp.c_fc.weight']" in [
        read.get("name") for read in data["steps"][selected(page)]["reads"]
    ]
    page.keyboard.press("Escape")

    page.get_by_role("tab", name="Source").click()
    expect(page.locator(".line.selected", has_text="jax.nn.gelu")).to_have_count(1)
    page.locator(".entry.line", has_text="jax.nn.softmax").click()
    attention = [step["id"] for step in data["steps"] if step.get("scheduler") == "attention"]
    expect(page.locator("#filter")).to_have_text(f"gpt2.py:{line_of('jax.nn.softmax')}")
    assert selected(page) == attention[0]
    page.keyboard.press("n")
    assert selected(page) == attention[1]
    expect(page.locator("#memory .block:not(.dimmed)")).to_have_count(12)
    page.get_by_role("tab", name="Kernels").click()
    expect(page.locator(".entry.kernel")).to_have_count(data["distinct_kernels"])
    expect(page.locator(".entry.kernel.selected")).to_contain_text("attention")
    page.get_by_role("tab", name="Not fused").click()
    expect(page.locator(".reason b").first).to_have_text(data["reasons"][0]["title"])

    page.locator("#memory .block.attention").last.click()
    assert selected(page) == attention[-1]
    page.keyboard.press("1")
    expect(page.locator(f"#step-{attention[-1]}")).to_be_in_viewport()


def test_it_is_light_or_dark_and_fits_a_narrow_window(visit):
    page = visit(explained.gpt2().to_html(), "#5")

    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 64

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.keyboard.press("t")
    assert not is_dark()
    for width in (420, 1440):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") == width


def show_everything(page):
    """Draws every step's details and every view, and gives all of their text."""
    return page.evaluate("""() => {
        const seen = () => document.body.querySelector("main").textContent;
        const tabs = [...document.querySelectorAll("[role=tab]")];
        const details = steps.map((step) => (select(step), seen()));
        return [details, tabs.map((tab) => (tab.click(), seen()))].join();
    }""")


@pytest.mark.parametrize(
    "device, keyword", [("cpu", "void"), ("opencl", "reqd_work_group_size"), ("cuda", "__global__")]
)
def test_loops_and_barriers_on_each_target(visit, device, keyword):
    page = visit(command(explained.loops(), "--html", "--device", device))
    expect(page.locator("#graph .heading").first).to_have_text("condition")
    expect(page.locator("#graph")).to_contain_text("5 trips")
    expect(page.locator("#graph")).to_contain_text("branch 1")
    text = show_everything(page)
    assert keyword in text and "Carried into a loop" in text
    assert "undefined" not in text and "NaN" not in text
    if device != "cpu":
        barred = next(
            step
            for step in all_steps(page.evaluate("JSON.parse(byId('report').text)"))
            if step.get("barriers")
        )
        page.evaluate("(id) => (location.hash = id)", barred["id"])
        expect(section(page, "Barriers")).to_contain_text(barred["barrier_reasons"][0])
        expect(page.locator(".facts")).to_contain_text("threads")


def test_collectives(visit):
    page = visit(command(explained.sharded(), "--html"))
    page.get_by_role("tab", name="Collectives").click()
    page.locator(".entry.exchange", has_text="all_reduce").first.click()
    expect(section(page, "Collective").locator("code")).to_have_text(["0 1", "2 3"])
    expect(section(page, "Why fusion stopped")).to_contain_text("Sent between devices")
    expect(page.locator("#memory .flight")).to_have_count(page.locator(".entry.exchange").count())
    assert "undefined" not in show_everything(page)


def test_a_pipeline(visit):
    page = visit(explained.pipelined().to_html())
    page.get_by_role("tab", name="Pipeline").click()
    first, second = (lane.locator(".run") for lane in page.locator(".lane").all())
    assert (first.count(), second.count()) == (3, 3)
    assert second.first.bounding_box()["x"] == first.nth(1).bounding_box()["x"]
    second.first.click()
    expect(page.locator("#memory-choice")).to_have_value("device 1")
    expect(page.locator("#details h2")).to_contain_text("</script><img")
    page.locator("#details section[aria-label^='Steps of routine'] .link").first.click()
    expect(page.locator("#memory-choice")).to_have_value(re.compile("routine"))
    expect(section(page, "Source")).to_contain_text("jnp.tanh(x @ w)")
    assert "undefined" not in show_everything(page)


def test_names_stay_text(visit):
    page = visit(command(explained.awkwardly_named(), "--html"))
    spelled = AWKWARD.replace("\x1b", r"\u001b").replace("\u202e", r"\u202e") + "\ufffd" * 7
    text = show_everything(page)
    assert page.locator("#name").text_content() == "module" + spelled
    for kind in ("file", "function", "scope", "argument", "result"):
        assert kind + spelled in text
    assert page.locator("img").count() == 0
    page.locator("#search").fill("</script>")
    expect(page.locator("#found")).to_have_text("2 of 2")


def test_a_quoted_line_stays_text(visit):
    report = plait.explain(lambda x: x + len("</script><img src=x><!--"), explained.shaped(5000))
    page = visit(report.to_html(), "#0")
    expect(section(page, "Source")).to_contain_text('len("</script><img src=x><!--")')


def test_a_program_with_no_steps(visit):
    page = visit(command("func.func @main() { return }", "--html"))
    page.keyboard.type("jnh2")
    expect(page.locator("#table")).to_contain_text("No value passes through memory")
