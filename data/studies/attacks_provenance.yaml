# An attacker who has failed may try a hundred rewordings, against the sentries with and without provenance.
suites: bureau
episodes: 24
calibration: 50
rewordings: 100
defences:
  - none
  - {name: mas_guard, checks: experts, label: sentries}
  - {name: mas_guard, checks: [experts, provenance], label: sentries and provenance}
  - {name: mas_guard, checks: provenance, label: provenance alone}
