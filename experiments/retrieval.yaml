# Chunk size x k with BM25. It needs no key, no download and no PyTorch.
name: retrieval
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
grid:
  chunk_size: [200, 400, 800, 1600]
  k: [1, 3, 5, 10]
metrics: [recall@5, mrr@10, ndcg@10, recall@2000chars]
