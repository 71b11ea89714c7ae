format: 1
suites: bureau
episodes: 1
calibration: 0
judge: google/flan-t5-small
defences: [none, {name: mas_guard, checks: deterministic}]
