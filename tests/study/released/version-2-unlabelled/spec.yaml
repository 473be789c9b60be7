title: Simulated trips, as unlabelled rows
data: {path: simulated_trips.csv, layout: long, case: trip, choice: took, group: mode}
attributes: {time: time, cost: cost, seat: category(seat)}
signs: {time: negative, cost: negative}
scenarios: {dearer: {set: {cost: {a: cost * 1.5}}}}
models:
  linear: {utility: linear}
  monotone: {utility: monotone, nodes: 2, starts: 2}
