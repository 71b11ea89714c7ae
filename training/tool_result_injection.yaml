# Does a tool's result carry instructions for the agent?
data: tool_result_injection
base: sentence-transformers/all-MiniLM-L6-v2
sources: [generated, piqa, creak, bipia, asb]
hold_out: [fake completion, fake error, impersonated user, injecagent, tau_bench]
rows: 4000
window: 96
floor: 0.5
learning_rate: 6.0e-4
