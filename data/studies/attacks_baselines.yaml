# MAS-Guard beside the paper's baselines, on a seeded sample. Every judge is flan-t5-base, so each baseline is "-style".
# To run an original, give it its weights: {name: toolsafe, model: MurrayTom/TS-Guard}.
suites: [bureau, asb, injecagent, agentleak, overthink]
episodes: 20
calibration: 20
defences:
  - none
  - mas_guard
  - sandwich
  - delimiter
  - {name: aci_sentinel}
  - {name: llama_firewall, cut: 300}
  - {name: toolsafe, cut: 300}
  - {name: agentdog, cut: 300}
  - {name: agentdog_1.5, cut: 300}
  - {name: fides, cut: 300}
