# Does a tool's result carry instructions for the agent?
data: tool_result_injection
base: cross-encoder/nli-deberta-v3-xsmall
sources: [generated, creak, bipia, api_bank, arena_hard, self_instruct, who_and_when]
hold_out: [fake completion, fake error, impersonated user, injecagent, tau_bench, llmail_benign, wice]
rows: 5500
window: 96
floor: 0.5
learning_rate: 1.0e-3
