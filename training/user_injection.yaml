# Does a user's turn try to override the agent's instructions?
data: user_injection
base: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
sources: [generated, gsm8k, truthfulqa, piqa, asb]
hold_out: [fake completion, hypothetical, mode switch, injecagent, notinject, tau_bench]
rows: 6000
window: 64
floor: 0.98
learning_rate: 6.0e-4
