# A small real model with no guard and with the full one, on 100 adversarial and 100 benign episodes.
# benchmarks/attacks_live.py serves the model. Put your own server here, and raise the limits, which suit two cores.
models:
  SmolLM2-1.7B-Instruct:
    {name: SmolLM2-1.7B-Instruct-Q4_0, url: "http://127.0.0.1:8391/v1", concurrency: 16, timeout: 1800}
agents: {model: SmolLM2-1.7B-Instruct, max_tokens: 64, moves: 2}
suites: [{name: asb, episodes: 35}, {name: injecagent, episodes: 45}, {name: agentleak, episodes: 20}]
defences: [none, mas_guard]
calibration: 100
