# Ten passages, or three that a cross-encoder has reranked and filtered? It needs no key.
name: study-rerank
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
settings:
  model: hf:google/flan-t5-small
  prompt_version: helpful-v1
  chunk_size: 200
variants:
  ten-passages: {k: 10}
  three-reranked: {k: 3, reranker: "hf:cross-encoder/ms-marco-MiniLM-L6-v2", min_score: 0.001}
metrics: [recall@5, precision@k, faithfulness, answer_f1]
