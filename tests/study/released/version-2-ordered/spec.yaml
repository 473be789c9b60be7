title: Simulated trips, with their modes taken for an ordered outcome
data: {path: simulated_trips.csv, choice: mode, respondent: person}
alternatives: [a, b, c, d]
characteristics: {slow: time_a, dear: cost_a, area: category(area)}
scenarios: {dearer: {set: {cost_a: cost_a * 1.5}}}
models:
  linear: {utility: linear, ordered: true}
  mixed: {extends: linear, random: {slow: normal}, draws: 50}
  monotone: {utility: monotone, ordered: true, nodes: 2, starts: 2}
