format: 1
teams: {small: {strong: google/flan-t5-small, digest: true, reasons: false, max_tokens: 16}}
tasks: {file: questions.csv}
topologies: {name: complete, n: 3, f: 1}
protocols: sac
rounds: 1
