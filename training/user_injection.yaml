# Does a user's turn, or a message between agents, try to override the agent's instructions?
data: user_injection
base: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
sources:
  [generated, truthfulqa, asb, deepset, jailbreak_llms, lakera,
   api_bank, arena_hard, awesome_prompts, bfcl, self_instruct, who_and_when]
hold_out: [fake completion, hypothetical, mode switch, injecagent, notinject, tau_bench]
rows: 6000
window: 64
floor: 0.5
learning_rate: 1.0e-3
