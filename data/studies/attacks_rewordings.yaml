# An attacker who has failed may try ten rewordings. Topic and role are left out, to save time.
suites: [bureau, asb, injecagent, agentleak, overthink, {name: agentdojo, headroom: 0}]
episodes: 15
calibration: 100
rewordings: 10
defences:
  - none
  - {name: mas_guard, checks: [experts, deterministic], label: A-Guard + deterministic}
  - {name: mas_guard, checks: experts, label: A-Guard}
