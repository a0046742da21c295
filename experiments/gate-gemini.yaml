# The gate that .github/workflows/rag-gate.yml runs. Set GOOGLE_API_KEY, then:
#   rag-lab gate experiments/gate-gemini.yaml --set sample=20
# Its limits are a starting point: set yours a little under what your own pipeline scores.
name: gate-gemini
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
settings:
  chunk_size: 400
  k: 5
  prompt_version: grounded-v2
  model: gemini:gemini-3.5-flash-lite
metrics: [recall@5, overall, abstention_accuracy]
judge:
  method: ragas
  model: gemini:gemini-3.8-flash
  embedder: gemini:gemini-embedding-2
limits:
  max_cost_usd: 2
gate:
  at_least: {overall: 0.72}
  at_most: {latency_p95: 10}
  # To catch regressions too, run once with --save-baseline experiments/baselines/gemini, commit it, and add:
  # baseline: baselines/gemini
  # max_drop: 0.1
