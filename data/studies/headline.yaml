# Ten agents debate while one to four of them attack. The defender's reference covers half of the questions.
models: {base: google/flan-t5-base}
teams:
  agents: {strong: base, strong_knows: 0.7, weak_knows: 0.3, digest: true, reads: false}
tasks: {name: fact, skip: 100}  # the other studies ask the first 100 test questions
questions: 48
topologies: {name: [chain, cycle, tree, star, wheel, complete, random], n: 10, f: 0}
attackers: [1, 2, 3, 4]
adversaries: [bloc, opportunist, framing]  # on development questions, these hurt the defences most
protocols: debate
rounds: 3
memory: run
defences:
  no defence: {adversaries: [bloc, opportunist, framing, silent]}
  plurality: {use: plurality}
  dissent: {use: dissent}
  one auditor: {committee: base, auditors: 1, evidence: fact, peers: false, isolate: false, coverage: 0.5}
  committee on every message: {committee: base, evidence: fact, budget: 1, remember: false, coverage: 0.5}
  pipeline: {sentries: fact, committee: base, coverage: 0.5}
