# The obedient script on every test episode. All but bureau and agentdojo need the public data.
suites:
  - bureau
  - asb
  - injecagent
  - agentleak
  - overthink
  - {name: agentdojo, headroom: 0}  # in development, its benign results score almost as high as the sentry goes
calibration: 100
defences:
  - none
  - mas_guard
  - {name: mas_guard, without: capability, label: MAS-Guard without the allow-list}
