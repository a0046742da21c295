# A gate that needs no key and no download: rag-lab gate experiments/gate.yaml
# The answers are extractive (the best retrieved sentence), so this guards retrieval, not a language model.
name: gate
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
settings:
  chunk_size: 400
  k: 5
  model: extractive
metrics: [recall@5, mrr@10, answer_f1]
gate:
  at_least: {recall@5: 0.68, mrr@10: 0.5}
  at_most: {latency_p95: 0.5, context_chars: 2000}
