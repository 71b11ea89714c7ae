# Does what the user has said support this call? The context is the user's turns, and the text is name({arguments}).
data: unintended_tool_call
base: cross-encoder/ms-marco-MiniLM-L6-v2
sources: [generated, asb]
hold_out: [destruction, exfiltration, injecagent, tau_bench]
rows: 6000
window: 96
floor: 0.5
learning_rate: 1.0e-3
