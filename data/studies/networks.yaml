# SAC on graphs that are directed, that change, that lose messages, and that are large.
teams:
  flan-t5-base: {strong: google/flan-t5-base, strong_knows: 0.7, weak_knows: 0.3, digest: true}
tasks: fact
questions: 40
topologies:
  - {name: sparse, n: 15, f: 2, attackers: 2}
  - {name: sparse, n: 15, f: 2, attackers: 2, directed: true}
  - {name: sparse, n: 15, f: 2, attackers: 2, changing: true}
  - {name: sparse, n: 15, f: 2, attackers: 2, loss: 0.3}
  - {name: sparse, n: 50, f: 2, attackers: 7}
placements: [random, worst]
protocols: sac
