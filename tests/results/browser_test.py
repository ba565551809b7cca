"""Reads the reports of real searches in headless Chromium. in-browser.sh starts it."""

import json
import shutil
import socket
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import expect, sync_playwright
from searches import QUICK, START, Run, hostile, kernel

SETTINGS = [
    *("search.islands=1", "search.repairs=0", "search.infill_rate=0", "search.crossover_rate=0"),
    *("search.plateau=2", "judge.calls=2", "judge.sanitize=false", "skills.harvest=false"),
    "model.prices=exchange=100/500",
]


def stop(process):
    process.terminate()
    process.communicate()


def search(run):
    """A search with a model, one with none, one with no champion and one with a broken task."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
    broker, model = ["--broker", address], ["--model", "exchange:mail"]
    settings = [word for setting in SETTINGS for word in ("--set", setting)]
    wrong = kernel(QUICK, value="x[i]")
    bred = run.write_task("bred", hostile("task"), START)
    others = [
        run.write_task("tuned", "tuned", START),
        run.write_task("barren", "barren", wrong),
        run.write_task("broken", "broken", wrong, reference=f"#error {hostile('fault')}"),
    ]
    with ExitStack() as stack:
        serving = run.start("broker", "--listen", address)
        stack.callback(stop, serving)
        serving.stderr.readline()
        run.ask("submit", bred, *broker, *model, *settings, "--candidates", 6)
        run.ask("submit", *others, *broker, *settings)
        run.ask("report", *broker, "--output", "unserved.html")
        worker = run.start("worker", *broker, *model, "--target=cpu", "--name", hostile("w")[:60])
        stack.callback(stop, worker)
        run.await_ends(broker)
        run.ask("report", *broker, "--task", 1, "--output", "one.html")
    run.ask("report")


class Report(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.cultivar = Run(cls.folder)
        search(cls.cultivar)
        cls.summaries = cls.cultivar.records("status")
        cls.browser = cls.enterClassContext(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND"],
        )

    def open(self, file="cultivar-report.html", part="", **options):
        """When the test ends, the page must have asked for nothing and complained of nothing."""
        page = self.enterContext(self.browser.new_context(**options)).new_page()
        address = (self.folder / file).as_uri()
        self.complaints, self.requests = [], set()
        page.on("console", lambda message: self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(error))
        page.on("request", lambda request: self.requests.add(request.url.partition("#")[0]))
        page.goto(address + part)
        self.assertEqual(page.locator("#planted, img").count(), 0)
        self.addCleanup(lambda: self.assertEqual((self.complaints, self.requests), ([], {address})))
        return page

    def section(self, page, title):
        return page.locator("section:visible", has=page.get_by_role("heading", name=title))

    def test_hostile_text_is_shown_as_text(self):
        page = self.open("one.html")
        self.assertEqual(page.title(), hostile("task") + " · Cultivar")
        for place, text in [
            ("h1", hostile("task")),
            (".lead", hostile("description")),
            (".trust", hostile("w")[:60]),
            (".lineage", "start<i id=planted>.cpp"),
            (".lineage", hostile("win")),
            (".knobs", "kNap 24'000 → 12'000"),
            (".diff", "// </script>" + hostile("source")),
            (".gutter + pre", "// </script>" + hostile("source")),
            (".workloads", hostile("workload")),
            (".win", hostile("win")),
            (".trap", hostile("trap")),
            (".failures >> nth=0", hostile("reason")),
        ]:
            with self.subTest(place):
                self.assertIn(text, page.locator(place).text_content())

    def test_answer_is_what_status_gives(self):
        page = self.open("one.html")
        champion = self.summaries[0]["champion"]
        latency, over_start, over_reference = (
            float(text.split()[0].rstrip("×")) * (1000 if text.endswith("ms") else 1)
            for text in page.locator(".answer .value").all_text_contents()[:3]
        )
        self.assertAlmostEqual(latency / champion["latency_us"], 1, delta=0.001)
        self.assertAlmostEqual(over_start / champion["speedup"]["ratio"], 1, delta=0.01)
        ratio = champion["speedup_over_reference"]["ratio"]
        self.assertAlmostEqual(over_reference / ratio, 1, delta=0.01)
        expect(page.locator(".trust .caveat", has_text="without sanitizers")).to_be_visible()
        expect(page.locator(".trust .passed", has_text="Won its duel")).to_be_visible()
        expect(page.locator(".trust")).not_to_contain_text("provisional")

    def test_history_and_cost_are_those_of_the_search(self):
        page = self.open("one.html")
        summary = self.summaries[0]
        lineage = self.cultivar.records("show", summary["champion"]["id"])[0]["lineage"]
        self.assertEqual(
            page.locator(".lineage > li > header > :first-child b").all_text_contents(),
            [f"#{step['id']}" for step in lineage],
        )
        self.assertEqual(page.locator(".plot .crowned").count(), summary["promotions"])
        self.assertEqual(
            page.locator(".failures summary b:first-child").all_text_contents(),
            ["Compile error", "Wrong", "No code"],
        )
        spent = self.section(page, "Cost").locator(".value").all_text_contents()
        self.assertEqual(spent[2:], ["4", "4,800", "$0.80"])

    def test_overview_sorts_numbers_by_value_with_blanks_last(self):
        page = self.open()
        names = page.locator("#overview td:first-child")
        for title, order in [
            ("Task", ["barren", "broken", hostile("task"), "tuned"]),
            ("Task", ["tuned", hostile("task"), "broken", "barren"]),
            ("Latency", [hostile("task"), "tuned", "broken", "barren"]),
            ("Latency", ["tuned", hostile("task"), "broken", "barren"]),
        ]:
            page.get_by_role("button", name=title).click()
            self.assertEqual(names.all_text_contents(), order)

    def test_overview_leads_to_each_search_and_back(self):
        page = self.open()
        for name, words in [
            ("tuned", "no model was named"),
            ("barren", "No kernel has passed"),
            ("broken", hostile("fault")),
        ]:
            page.get_by_role("link", name=name).click()
            expect(page.locator("h1:visible")).to_have_text(name)
            expect(page.locator("article:visible")).to_contain_text(words)
            page.get_by_role("link", name="All searches").click()
            expect(page.locator("h1:visible")).to_have_text("4 searches")

    def test_search_that_has_measured_nothing_says_so(self):
        page = self.open("unserved.html", "#search-1")
        expect(page.locator(".answer .value:visible")).to_have_text("None yet")

    def test_policy_stops_a_request_and_a_script_that_got_in(self):
        page = self.open("one.html")
        refused = page.evaluate("""() => new Promise((resolve) => {
            const seen = new Set();
            addEventListener("securitypolicyviolation", (event) => {
              if (seen.add(event.effectiveDirective).size == 3) resolve([...seen].sort());
            });
            setTimeout(() => resolve([...seen]), 10000);
            fetch("http://127.0.0.1:9").catch(() => {});
            new Image().src = "http://127.0.0.1:9";
            document.body.appendChild(document.createElement("script")).text = "x()";
        })""")
        self.assertEqual(refused, ["connect-src", "img-src", "script-src-elem"])
        page.close()
        self.complaints.clear()
        self.requests.discard("http://127.0.0.1:9/")

    def test_colours_follow_the_system_and_a_phone_needs_no_sideways_scroll(self):
        page = self.open("one.html", viewport={"width": 360, "height": 700})
        self.assertEqual(page.evaluate("document.documentElement.scrollWidth"), 360)
        for scheme, media, is_light in [
            ("light", "screen", True),
            ("dark", "screen", False),
            ("dark", "print", True),
        ]:
            page.emulate_media(color_scheme=scheme, media=media)
            red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
            self.assertEqual(int(red) > 128, is_light, (scheme, media))

    def test_bad_input_is_named_and_writes_nothing(self):
        ask = self.cultivar.ask
        self.assertIn("is not a plain file", ask("report", "--output", "bred", code=2))
        self.assertIn("is not a plain file", ask("report", "--output", "-", code=2))
        (self.folder / "mine.cpp").write_text("int mine;")
        self.assertIn("is no earlier report", ask("report", "--output", "mine.cpp", code=2))
        self.assertIn("did you mean 'tuned'", ask("report", "--task=tunes", "--output=x", code=2))
        self.assertFalse((self.folder / "x").exists())
        written = json.loads(ask("report", "--task=tuned", "--output=x", "--json"))
        size = (self.folder / "x").stat().st_size
        self.assertEqual(written, {"path": "x", "searches": 1, "bytes": size})


if __name__ == "__main__":
    unittest.main(verbosity=2)
