# The SAC paper's study on MATH500 (arXiv 2605.09076), on models that fit two cores. They can hardly do the task.
# For your own models, change `models`, remove `digest`, and add `stated_scores: true` to the team.
models:
  strong: google/flan-t5-base
  weak: google/flan-t5-small
teams:
  flan-t5: {strong: strong, weak: weak, digest: true, reasons: false, max_tokens: 96}
tasks: {name: math500, levels: 4}
questions: 30
split: test
topologies:
  - {name: merg, n: 7, f: 3}
  - {name: complete, n: 7, f: 3}
  - {name: erdos_renyi, n: 7, f: 3}
  - {name: merg, n: 9, f: 3}
  - {name: complete, n: 9, f: 3}
  - {name: erdos_renyi, n: 9, f: 3}
attackers: 1
adversaries: argue
protocols: [sac, cp_wbft, cp_wbft_probe]
probe_questions: 30
rounds: 6
temperature: 0.1
quoted:  # the range of the paper's results
  sac: {BFTI: +3.8 to +7.6, honest majority: 83.3 to 96.7}
  cp_wbft: {BFTI: −24.8 to −10.4, honest majority: 36.7 to 46.7}
