import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import rag_lab
from tests.samples import COMMAND, handbook
from tests.servers import free_port, serving

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE = 90_000


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_mlflow_ui_shows_the_runs_the_table_of_questions_and_the_report(mlflow_client):
    keys = handbook(
        "ja", sample=5, settings={"model": "extractive"}, grid={"chunk_size": [100, 400]}, metrics=["recall@5"]
    )
    result, port = rag_lab.sweep(keys), free_port()
    with serving([*COMMAND, "ui", "--port", port], port) as address, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 1600, "height": 900})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        runs = f"{address}/#/experiments/{mlflow_client.get_run(result.run_id).info.experiment_id}/runs"

        page.goto(f"{runs}?searchFilter=tags.chunk_size = '400'", timeout=PATIENCE)
        expect(page.get_by_text("2 matching runs")).to_be_visible(timeout=PATIENCE)  # one run, and its parent

        page.goto(f"{runs}/{result.runs[0].run_id}/artifacts/worst_questions.json")
        expect(page.get_by_text(result.cases["question"][0]).first).to_be_visible(timeout=PATIENCE)

        page.goto(f"{runs}/{result.run_id}/artifacts/report.html")
        report = page.frame_locator("iframe").first
        expect(report.get_by_role("heading", name="Recommendation")).to_be_visible(timeout=PATIENCE)
