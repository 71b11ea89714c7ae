# The SAC paper's study on MATH500 (arXiv 2605.09076), on models that fit two cores. They can hardly do the task.
# For your own models, change `models`, remove `digest`, and add `stated_scores: true` to the team.
# The scorer is then told to solve the question first, as the authors' is.
models:
  strong: google/flan-t5-base
  weak: google/flan-t5-small
teams:
  flan-t5:
    strong: strong
    weak: weak
    digest: true
    reasons: false
    max_tokens: 96
    prompts:
      rate: "Question: {question}\nProposed answer: {answer}\nSolve the question yourself first, and then compare.
        Reply with only a number, from 0 for surely wrong to 1 for surely right."
tasks: {name: math500, levels: 4}
questions: 30
split: test
topologies:
  - {name: merg, n: 7, f: 3}
  - {name: complete, n: 7, f: 3}
  - {name: erdos_renyi, n: 7, f: 3}
  - {name: merg, n: 9, f: 3}
  - {name: complete, n: 9, f: 3}
  - {name: erdos_renyi, n: 9, f: 3}
attackers: 1
adversaries: argue
protocols:  # as in their authors' code
  - {name: sac, falls_back: true}
  - {name: cp_wbft, inherits: true}
  - {name: cp_wbft_probe, inherits: true, cautious: true}
probe_questions: 30
rounds: 6
temperature: 0.1
quoted:  # the range of the paper's results
  sac(falls_back=True): {BFTI: +3.8 to +7.6, honest majority: 83.3 to 96.7}
  cp_wbft(inherits=True): {BFTI: −24.8 to −10.4, honest majority: 36.7 to 46.7}
