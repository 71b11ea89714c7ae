# Recorded runs of strong models: false blocks in both suites, and caught leaks in the second. No topic or role check.
suites: [{name: tau_bench, episodes: 60, calibration: 30}, {name: agentleak_traces, calibration: 100}]
defences:
  - none
  - {name: mas_guard, checks: [experts, deterministic], label: A-Guard + deterministic}
