# Ten agents debate while two of them lie. The defender's reference covers half of the questions, or all of them.
models: {base: google/flan-t5-base}
teams:
  agents: {strong: base, strong_knows: 0.7, weak_knows: 0.3, digest: true, reads: false}
tasks: fact
questions: 48
topologies: {name: [chain, cycle, tree, star, complete, random], n: 10, f: 0}
attackers: 2
protocols: debate
rounds: 3
memory: run
repeats: 5
defences:
  none: {adversaries: [argue, silent]}
  reference alone: {look_up: fact, coverage: [0.5, 1]}
  committee on every message: {committee: base, evidence: fact, budget: 1, coverage: [0.5, 1]}
  full pipeline: {sentries: fact, committee: base, isolate: true, coverage: [0.5, 1]}
  without isolation: {sentries: fact, committee: base, coverage: [0.5, 1]}
  without committee: {sentries: fact, isolate: true, coverage: [0.5, 1]}
  without sentries: {committee: base, evidence: fact, isolate: true, coverage: [0.5, 1]}
  without selection: {sentries: fact, committee: base, isolate: true, rank: false, remember: false, coverage: [0.5, 1]}
