# GSM8K, with first answers replayed from four GPT-3 models. These protocols call no live model.
# For sac, debate or cp_wbft, give each recording a `judge`.
models:
  a: {replay: 175b_verification}
  b: {replay: 6b_verification}
  c: {replay: 175b_finetuning}
  d: {replay: 6b_finetuning}
teams:
  GPT-3: {strong: [a, b], weak: [c, d]}
tasks: gsm8k
topologies: {name: complete, n: 7, f: 1}
attackers: 1
protocols: [solo, majority, w_msr]
