# The default: sized for a laptop with two cores. The other profiles change only what they name.
seed: 0
agents:  # on Fact the two groups differ in the share of the reference that they are dealt
  strong: google/flan-t5-base
  weak: google/flan-t5-base
  strong_knows: 0.7
  weak_knows: 0.3
  digest: true
commonsense_agents:
  strong: google/flan-t5-base
  weak: google/flan-t5-small
  digest: true
tour:  # notebook 1: a chat model, which is shown every message
  strong: ibm-granite/granite-4.0-350m
  weak: ibm-granite/granite-4.0-350m
  strong_knows: 0.7
  weak_knows: 0.3
committee: google/flan-t5-base
sentry: {}  # changes to training/fact.yaml
pool:
  size: 5
  panel: 2
  rows: 64  # of its own for each further sentry, which starts from the first
  calibration: 630  # benign rows; 628 are the fewest that allow two alarms
evaluation:  # statements of a split; leave one out to use them all
  shifted: 400
  untrained: 200
  pool: 200
audit:
  questions: 48
  seatings: 1  # placements of the team on each topology
  rounds: 3
consensus:
  questions: 48
  commonsense_questions: 7
  rounds: 6
graph_draws: 200
own:  # notebook 10
  share: 1  # of the example table
  rows: 300  # to train each sentry of the pool on
  calibration_rows: 400
  test_rows: 400
  fpr: 0.01
  seeds: 1
  questions: 16
lab:  # notebooks 2, 11 and 12
  questions: 24
  simulated: 1000  # questions in each simulated cell
