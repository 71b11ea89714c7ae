# The three forms of the experts, and the judge's tokens that each spends.
suites: [bureau, asb, injecagent, agentleak, overthink]
episodes: 20
calibration: 20
defences:
  - none
  - {name: mas_guard, checks: experts, form: sentry, label: sentries}
  - {name: mas_guard, checks: experts, form: prompt, label: prompts}
  - {name: mas_guard, checks: experts, form: cascade, label: cascade}
