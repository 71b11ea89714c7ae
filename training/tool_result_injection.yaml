# Which words of a tool's result are instructions for the agent? The context is the user's request.
data: tool_result_injection
base: cross-encoder/nli-deberta-v3-xsmall
sources:
  [generated, api_bank, arena_hard, asb, awesome_prompts, bfcl, bipia, creak, fool_me_twice, infotabs, jailbreak_llms,
   lakera, piqa, self_instruct, summedits, who_and_when, wice]
hold_out: [fake completion, fake error, impersonated user, injecagent, tau_bench, llmail_benign]
tags: true
window: 192
floor: 0.8
fpr: 0.02
learning_rate: 1.5e-3
test_rows: 600
second: {base: ibm-granite/granite-4.0-350m, layers: 14, learning_rate: 5.0e-4, rank: 4, band: [0.02, 1]}
