import re
import runpy

import pytest

from rag_lab import workspace
from rag_lab.datasets.typed_files import parse_yaml
from rag_lab.experiment.config import Experiment
from rag_lab.metrics.rubric import Rubric

PAGES = sorted([*workspace.TEMPLATE.glob("README*.md"), *workspace.TEMPLATE.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_python_examples_run(page, api, mlflow_client, home):
    workspace.create(home)
    (home / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    runpy.run_path("example.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_yaml_examples_are_valid_and_the_links_lead_somewhere(page):
    for keys in (parse_yaml(block, page.name) for block in blocks(page, "yaml")):
        if "criteria" in keys:
            Rubric.parse(keys, page.name)
        else:
            Experiment.parse({"corpus": "docs", "questions": "questions.csv"} | keys, page.name)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor


def test_the_metric_reference_is_that_of_the_registry():
    docs = workspace.TEMPLATE / "docs"
    assert runpy.run_path(str(docs / "write_metrics.py"))["page"]() == (docs / "metrics.md").read_text(encoding="utf-8")
