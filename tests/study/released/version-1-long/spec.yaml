title: Simulated trips, long, saved on a processor without AVX2
seed: 7
data: {path: simulated_trips.csv, layout: long, case: trip, alternative: mode, choice: took,
       respondent: person, weight: w, keep: trip != 3}
alternatives: [a, b, c, d]
base: c
attributes:
  time: time ** 1.3
  cost: log(cost)
  seat: category(seat)
  wait: {b: exp(wait / 10), d: exp(wait / 10)}
characteristics: {income: log1p(income)}
signs: {time: negative, cost: negative}
ratios: {value_of_time: {of: time, per: cost}}
split: {test: 0.25}
scenarios: {dearer: {set: {cost: {a: cost * 1.5}}}}
models:
  linear: {utility: linear}
  nested: {utility: linear, use: [time, cost], nests: {ab: [a, b], cd: [c, d]},
           fixed: {"lambda[cd]": 0.8}}
  mixed: {utility: linear, use: [time, cost], nests: {ab: [a, b]}, fixed: {"sd[asc[b]]": 0.5},
          random: {time: normal, cost: normal, "asc[b]": normal}, correlated: [time, cost], draws: 40}
  nn1: {utility: nn1, use: [time, cost], nodes: [1, 2], constants: false,
        annealing: {steps: 3, chains: 4}}
  ann: {utility: ann, nodes: 2, epochs: 5, nests: {ab: [a, b]}}
  monotone: {utility: monotone, use: [time, cost, seat], nodes: 2, starts: 2, nests: {ab: [a, b]}}
