# Does rewriting the question help the search? It needs no key; try a gemini: model as the rewriter too.
name: study-rewrite
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
settings:
  chunk_size: 400
variants:
  raw-question: {}
  rewritten: {rewriter: "hf:google/flan-t5-base"}
metrics: [recall@5, mrr@10]
