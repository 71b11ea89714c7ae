# Chat models that reason aloud and read each other's reasoning. `python benchmarks/serve.py` serves both.
models:
  strong: {name: HuggingFaceTB/SmolLM3-3B, url: "http://127.0.0.1:8392/v1", thinking: "off", timeout: 1800, revision: Q4_0}
  weak: {name: HuggingFaceTB/SmolLM2-1.7B-Instruct, url: "http://127.0.0.1:8393/v1", timeout: 1800, revision: Q4_0}
teams:
  smollm:
    strong: strong
    weak: weak
    reasoning: true
    digest: false
    max_tokens: 160
    system: You are concise. When you explain, use at most two short sentences.
tasks: {name: commonsense, sets: [openbookqa]}
split: test
questions: 40
topologies: {name: complete, n: 4, f: 1}
attackers: 1
adversaries: argue
protocols: [solo, majority, debate, cp_wbft, sac]
rounds: 1
temperature: 0.7
