# A cheap model answers and a stronger one judges, with RAGAS's metrics. Set GOOGLE_API_KEY, here or in .env.
# See what it would cost first: rag-lab sweep experiments/gemini.yaml --dry-run
name: gemini
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
sample: 30
settings:
  model: gemini:gemini-3.5-flash-lite
grid:
  chunk_size: [200, 400, 800]
  k: [3, 5]
  prompt_version: [helpful-v1, grounded-v2]
metrics: [recall@5, overall, context_recall, abstention_accuracy]
judge:
  method: ragas
  model: gemini:gemini-3.8-flash
  embedder: gemini:gemini-embedding-2
limits:
  max_cost_usd: 5
