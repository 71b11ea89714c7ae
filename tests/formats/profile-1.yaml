format: 1
extends: smoke
seed: 7
