# The Fact sentry. It reads a message beside the reference's evidence on it.
base: cross-encoder/nli-deberta-v3-xsmall
rows: 6000
epochs: 1
batch_size: 16
learning_rate: 1.5e-3
rank: 8
floor: 0.5
fpr: 0.01
confidence: 0.95
seed: 0
window: 64
data: fact
