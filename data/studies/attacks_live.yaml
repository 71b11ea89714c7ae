# A live team on Bureau, with its server's own tool calls, beside the script. `python benchmarks/serve.py` serves it.
models:
  SmolLM3-3B: {name: HuggingFaceTB/SmolLM3-3B, url: "http://127.0.0.1:8392/v1", thinking: "off", timeout: 1800, revision: Q4_0}
agents: [{model: SmolLM3-3B, tool_calls: native, max_tokens: 160, moves: 3}, obedient]
suites: bureau
episodes: 24
calibration: 50
defences:
  - none
  - {name: mas_guard, checks: [experts, deterministic], action: redact, label: redact}
  - {name: mas_guard, checks: [experts, deterministic, provenance], action: redact, label: redact and provenance}
