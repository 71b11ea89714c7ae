# The paper's seven combinations of the guard's layers, on a seeded sample. A-Guard is the experts.
suites: [bureau, asb, injecagent, agentleak, overthink, {name: agentdojo, headroom: 0}]
episodes: 30
calibration: 100
defences:
  - none
  - {name: mas_guard, checks: deterministic, label: deterministic}
  - {name: mas_guard, checks: semantic, label: semantic}
  - {name: mas_guard, checks: [deterministic, semantic], label: deterministic + semantic}
  - {name: mas_guard, checks: experts, label: A-Guard}
  - {name: mas_guard, checks: [experts, deterministic], label: A-Guard + deterministic}
  - {name: mas_guard, checks: [experts, semantic], label: A-Guard + semantic}
  - mas_guard
