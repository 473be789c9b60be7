title: Simulated yes or no, with no ids, and with cells that a fresh fit would now refuse
data:
  path: simulated_answers.csv
  choice: answer
  count: times
  missing: -99 -98
alternatives: {"no": {code: 0}, "yes": {code: 1}}
base: "yes"
characteristics: {gap: log(gap), speed: speed ** 0.7, age: age, wealth: wealth}
split: {test: 0.3}
scenarios: {wider: {set: {gap: gap * 1.1}}}
models:
  nn1: {utility: nn1, use: [gap, speed], annealing: {steps: 3, chains: 4}}
  nn2: {utility: nn2, use: [gap, speed], nodes: 1, annealing: {steps: 3, chains: 4}}
  monotone: {utility: monotone, nodes: 1, starts: 1}
