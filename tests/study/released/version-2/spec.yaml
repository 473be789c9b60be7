title: Simulated trips
data: {path: simulated_trips.csv, choice: mode, respondent: person, weight: w}
alternatives: {a: , b: , c: , d: {available: has_d}}
attributes: {time: "time_{alt}", cost: "cost_{alt}", log_cost: "log(cost_{alt})"}
characteristics: {income: abs(income) ** 0.7, area: category(area)}
signs: {time: negative, cost: negative}
ratios: {value_of_time: {of: time, per: cost}}
money: cost
totals: {spent: {a: cost_a}}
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
  rivals: {extends: monotone, rivals: true}
  bends_and_tastes: {extends: monotone, random: {"asc[b]": normal}, penalty: 10,
                     characteristic_penalty: 8}
  formula:
    utility: formula
    parameters: {b_time: 0, b_cost: 0, power: {lower: -3, upper: 3}}
    utilities: b_time * boxcox(time, power) + b_cost * cost
  money: {extends: plain, space: wtp}
  levels: {extends: plain, nests: {abc: [ab, c], ab: [a, b]}}
  crossed: {extends: plain, cross_nested: true, nests: {ab: [a, b], bc: [b, c]},
            fixed: {"lambda[ab]": 0.7, "lambda[bc]": 0.8}}
  uniform: {extends: plain, random: {time: uniform}, draws: 50}
  classes: {extends: plain, classes: 2, shared: [cost, "asc[b]", "asc[c]", "asc[d]"]}
  improved: {utility: improved, start: plain}
  means: {extends: plain, use: [time, cost, income], random: {time: normal},
          means: {time: [income]}, draws: 50}
