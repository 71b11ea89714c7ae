# Full sizes. The models take about 50 GB of GPU memory together.
extends: quick
agents: {strong: Qwen/Qwen2.5-7B-Instruct, weak: Qwen/Qwen2.5-1.5B-Instruct, digest: false}
commonsense_agents: {strong: Qwen/Qwen2.5-7B-Instruct, weak: Qwen/Qwen2.5-1.5B-Instruct, digest: false}
committee: Qwen/Qwen2.5-14B-Instruct
sentry: {base: cross-encoder/nli-deberta-v3-base, rows: null, learning_rate: 5.0e-4, rank: 16}
pool: {rows: 8000, from_scratch: true, calibration: null}
evaluation: {shifted: null, untrained: null, pool: null}
audit: {questions: 200, seatings: 10}
consensus: {questions: 500, commonsense_questions: 700}
graph_draws: 2000
lab: {questions: 80}
