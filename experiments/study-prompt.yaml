# Does "use the passages only" beat "be helpful"? The first variant is the baseline. It needs no key.
name: study-prompt
corpus: ../data/handbook-en/docs
questions: ../data/handbook-en/questions.jsonl
settings:
  model: hf:google/flan-t5-small
  chunk_size: 400
  k: 3
variants:
  helpful: {prompt_version: helpful-v1}
  contexts-only: {prompt_version: grounded-v2}
metrics: [faithfulness, answer_f1, abstention_accuracy]
