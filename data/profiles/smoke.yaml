# The smallest real models on a handful of questions. It shows that everything runs; its numbers mean nothing.
extends: quick
agents: {strong: google/flan-t5-small, weak: google/flan-t5-small}
commonsense_agents: {strong: google/flan-t5-small}
tour: {strong: google/flan-t5-small, weak: google/flan-t5-small, digest: true}
committee: google/flan-t5-small
sentry: {rows: 96, calibration_rows: 300}
pool: {size: 2, panel: 1, rows: 16, calibration: 300}
evaluation: {test: 60, shifted: 20, untrained: 10, pool: 20}
audit: {questions: 2, seatings: 1, rounds: 2}
consensus: {questions: 2, commonsense_questions: 2, rounds: 2}
graph_draws: 10
own: {share: 0.06, rows: 16, calibration_rows: 20, test_rows: 20, fpr: 0.2, seeds: 1, questions: 2}
lab: {questions: 2, simulated: 20}
