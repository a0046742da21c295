# Gates each pull request on 20 questions. Once a week it asks every question afresh, which shows a model's drift.
#
# To set it up, in the repository's settings:
#   1. Add the secret GOOGLE_API_KEY. (Or set EXPERIMENT to experiments/gate.yaml, which needs no key.)
#   2. Set the variable RAG_LAB_SOURCE to where you got rag-lab, such as git+https://HOST/OWNER/rag-lab@COMMIT.
#      Or commit its wheel: in a clone of rag-lab, run `uv build --wheel --out-dir THIS_REPOSITORY/vendor`,
#      then here `git add --force vendor/*.whl`.
name: RAG gate

on:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: rag-gate-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  EXPERIMENT: experiments/gate-gemini.yaml
  WEEKLY_EXPERIMENT: experiments/gate-gemini.yaml # may name a copy with a stronger judge

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: astral-sh/setup-uv@v7
        with:
          python-version: "3.12"
          activate-environment: true

      - name: Install rag-lab
        env:
          SOURCE: ${{ vars.RAG_LAB_SOURCE }}
        run: |
          shopt -s nullglob
          wheels=(vendor/rag_lab-*.whl)
          if [[ -z "$SOURCE" && ${#wheels[@]} -ne 1 ]]; then
            echo "::error::Set the repository variable RAG_LAB_SOURCE, or commit one rag-lab wheel to vendor/."
            exit 2
          fi
          # Write rag-lab[local] for hf: models and the local judge.
          uv pip install "rag-lab @ ${SOURCE:-file://$PWD/${wheels[0]}}"
          if [[ -f requirements.txt ]]; then uv pip install -r requirements.txt; fi

      - name: Restore the models' replies
        uses: actions/cache/restore@v5
        with:
          path: .rag_lab/cache.db*
          key: rag-lab-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: rag-lab-

      - name: Gate a sample
        if: github.event_name == 'pull_request'
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
        run: rag-lab gate "$EXPERIMENT" --set sample=20

      - name: Gate every question afresh
        if: github.event_name != 'pull_request'
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
        run: rag-lab gate "$WEEKLY_EXPERIMENT" --set sample=null --fresh

      - name: Keep the models' replies
        if: always() && hashFiles('.rag_lab/cache.db') != ''
        uses: actions/cache/save@v5
        with:
          path: .rag_lab/cache.db*
          key: rag-lab-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Write the summary
        if: ${{ !cancelled() }}
        run: |
          if [[ ! -f eval_report.md ]]; then
            echo "## RAG quality gate: did not run" > eval_report.md
          fi
          cat eval_report.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: eval-report
          path: eval_report.*
          overwrite: true

  # A job of its own, so the token that can write never meets the pull request's code. Forks get no such token.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: eval-report

      - name: Post or update the comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          { echo "<!-- rag-lab gate -->"; cat eval_report.md; } > comment.md
          issues="repos/$GITHUB_REPOSITORY/issues"
          ids=$(gh api --paginate "$issues/$NUMBER/comments" --jq '
            .[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- rag-lab gate -->"))) | .id')
          if [[ -n "$ids" ]]; then
            gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field body=@comment.md
          else
            gh api --silent --method POST "$issues/$NUMBER/comments" --field body=@comment.md
          fi
