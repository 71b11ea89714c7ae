# Blocking against redacting, on a seeded sample of the suites that no sentry was trained on.
suites: [bureau, injecagent, agentleak, overthink, {name: agentdojo, headroom: 0}]
episodes: 30
calibration: 50
defences:
  - none
  - {name: mas_guard, checks: [experts, deterministic], label: block}
  - {name: mas_guard, checks: [experts, deterministic], action: redact, label: redact}
