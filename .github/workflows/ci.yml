name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - run: .ci/run

  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - name: Gate the sample handbook, with no key and no PyTorch
        run: uv run --no-dev rag-lab gate experiments/gate.yaml
      - name: Write the summary
        if: ${{ !cancelled() && hashFiles('eval_report.md') != '' }}
        run: cat eval_report.md >> "$GITHUB_STEP_SUMMARY"
