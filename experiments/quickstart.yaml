# Chunk size x k x prompt, with a small local generator and the local judge. It needs no key.
# The first run downloads about 0.9 GB of models.
name: quickstart
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
sample: 24
settings:
  model: hf:google/flan-t5-small
grid:
  chunk_size: [200, 400]
  k: [2, 4]
  prompt_version: [helpful-v1, grounded-v2]
metrics: [recall@5, faithfulness, answer_f1]
