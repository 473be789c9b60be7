title: Simulated trips to three shops
data: {path: simulated_trips.csv, choice: shop}
alternatives: [a, b, c]
attributes: {time: "time_{alt}", size: {a: 1, b: 3, c: 2}}
signs: {time: negative, size: positive}
scenarios: {slower: {set: {time_a: time_a * 1.5}}}
models:
  linear: {utility: linear, constants: false}
  improved: {utility: improved}
  monotone: {utility: monotone, nodes: 2, starts: 2}
