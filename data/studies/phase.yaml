# Real-model runs to check the simulation against: scorers of several strengths, and 0 to 3 attackers.
teams:
  30% know: {strong: google/flan-t5-base, strong_knows: 0.3, weak_knows: 0.3, digest: true, reads: false, reasons: false}
  70% know: {strong: google/flan-t5-base, strong_knows: 0.7, weak_knows: 0.7, digest: true, reads: false, reasons: false}
tasks: fact
questions: 60
topologies: {name: complete, n: 7, f: 3}
attackers: [0, 1, 2, 3]
protocols: sac
defences:
  none: {}
  control: {reference: fact}
