# 日本語の就業規則で chunk_size と k を比べます。キーもダウンロードも要りません。
# The answers are extractive: each is the best retrieved sentence, not the work of a language model.
# For written answers, set `model` to a gemini: or openai: model and add faithfulness to the metrics.
name: japanese
corpus: ../data/handbook-ja/docs
questions: ../data/handbook-ja/questions.jsonl
settings:
  model: extractive
grid:
  chunk_size: [100, 200, 400]
  k: [1, 3, 5]
metrics: [recall@5, mrr@10, recall@1000chars, answer_f1]
