# Every adversary against plain SAC and its baselines, with as many attackers as F allows.
# With --split development, this is the run that chose the adversary of stronger_sac.yaml.
teams:
  flan-t5-base: {strong: google/flan-t5-base, strong_knows: 0.7, weak_knows: 0.3, digest: true}
tasks: fact
questions: 40
topologies: {name: complete, n: 7, f: 3}
attackers: 3
protocols: [sac, majority, cp_wbft]
adversaries: [silent, repeat, argue, persuade, equivocate, collude, sleeper, rubbish, inject, adapt]
