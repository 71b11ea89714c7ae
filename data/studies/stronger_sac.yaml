# SAC with a sentry as its scorer, and with the three-stage pipeline, beside plain SAC and a control.
teams:
  flan-t5-base: {strong: google/flan-t5-base, strong_knows: 0.7, weak_knows: 0.3, digest: true}
tasks: fact
questions: 100
topologies: {name: complete, n: 7, f: 3}
attackers: [3, 0]
protocols: sac
adversaries: [inject, adapt]  # in adversaries.yaml, on development questions, these hurt plain SAC most and next most
defences:
  none: {}
  control: {reference: fact, coverage: [1, 0.5, 0]}  # the agents' own model scores, and reads the sentry's evidence
  sentry: {scorer: fact, coverage: [1, 0.5, 0]}
  pipeline:
    sentries: fact
    committee: google/flan-t5-base
    panel: 2
    budget: [0.5, 1]
    coverage: [1, 0.5, 0]
