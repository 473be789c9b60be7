title: Simulated trips
data: {path: simulated_trips.csv, choice: mode, respondent: person, weight: w}
alternatives: {a: , b: , c: , d: {available: has_d}}
attributes: {time: "time_{alt}", cost: "cost_{alt}", log_cost: "log(cost_{alt})"}
characteristics: {income: abs(income) ** 0.7, area: category(area)}
signs: {time: negative, cost: negative}
ratios: {value_of_time: {of: time, per: cost}}
split: {test: 0.2}
scenarios: {dearer: {set: {cost_a: cost_a * 1.5}}}
models:
  linear: {utility: linear, specific: [time], fixed: {"asc[d]": 0.1}}
  plain: {utility: linear, use: [time, cost]}
  nested: {extends: plain, nests: {ab: [a, b]}}
  unscaled: {extends: plain, nests: {ab: [a, b], cd: [c, d]}, normalisation: unscaled,
             shared_lambda: true}
  mixed: {extends: plain, random: {time: normal, cost: normal}, correlated: true, draws: 50}
  lognormal: {extends: plain, random: {cost: negative_lognormal, "asc[b]": triangular}, draws: 50}
  nn1: {utility: nn1, use: [time, cost, income], annealing: {steps: 3, chains: 4}}
  nn2: {utility: nn2, use: [time, cost], nests: {ab: [a, b]}, annealing: {steps: 3, chains: 4}}
  ann: {utility: ann, nodes: 3, epochs: 5}
  ann_inputs: {utility: ann, nodes: 2, inputs: {gap: time_a - time_b, age: age}, epochs: 5}
  monotone: {utility: monotone, use: [time, cost, area], nodes: 2, starts: 2}
