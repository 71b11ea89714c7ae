# Does the evidence contradict a claim? This reader serves a user's table, documents or retriever.
data: grounding
base: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
sources: [infotabs, fool_me_twice, fever_symmetric, wice, summedits]
window: 96
learning_rate: 6.0e-4
fpr: 0.03  # of true claims that were written to be hard. Few ordinary ones are flagged.
test_rows: 400
