agents:
  digest: true
  strong: google/flan-t5-small
  strong_knows: 0.7
  weak: google/flan-t5-small
  weak_knows: 0.3
audit:
  questions: 2
  rounds: 2
  seatings: 2
committee: google/flan-t5-small
commonsense_agents:
  digest: true
  strong: google/flan-t5-small
  strong_knows: 0.0
  weak: google/flan-t5-small
  weak_knows: 0.0
consensus:
  commonsense_questions: 2
  questions: 2
  rounds: 2
evaluation:
  pool: 20
  shifted: 20
  test: 60
  untrained: 10
format: 1
graph_draws: 10
lab:
  questions: 2
  simulated: 20
own:
  calibration_rows: 20
  fpr: 0.2
  questions: 2
  rows: 16
  seeds: 2
  share: 0.06
  test_rows: 20
pool:
  calibration: 300
  from_scratch: false
  panel: 1
  rows: 16
  size: 2
seed: 0
sentry:
  base: cross-encoder/nli-deberta-v3-xsmall
  batch_size: 16
  calibration_rows: 300
  confidence: 0.95
  data: fact
  epochs: 1
  floor: 0.0
  fpr: 0.01
  hold_out: []
  learning_rate: 0.0015
  rank: 8
  rows: 96
  seed: 0
  sources: []
  test_rows: null
  window: 64
