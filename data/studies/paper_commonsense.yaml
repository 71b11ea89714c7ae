# The SAC paper's study on the Commonsense170k test sets (arXiv 2605.09076), on models that fit two cores.
# Flan-T5 was tuned on sets like these.
models:
  strong: google/flan-t5-large
  weak: google/flan-t5-base
teams:
  flan-t5: {strong: strong, weak: weak, digest: true, reasons: false}
tasks: commonsense
questions: 140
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
protocols:  # as in their authors' code
  - {name: sac, falls_back: true}
  - {name: cp_wbft, inherits: true}
  - {name: cp_wbft_probe, inherits: true, cautious: true}
probe_questions: 42
rounds: 6
temperature: 0.1
