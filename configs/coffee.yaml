# What is organic coffee worth, and to whom? `nnlogit simulate coffee` makes these 2,000 choices:
#   class     price   in euros: Colombia  Ethiopia  organic   none
#   thrifty    -1.2                  0.3       0.2     0.25   -5.5
#   keen       -0.5                  1.5       2.5     2.0    -6.0
# The log-odds of being keen are 1.4 - 0.04 age.
title: Coffee choice experiment (simulated data)
data:
  path: ../data/coffee_simulated.csv
  choice: choice
  respondent: respondent
alternatives:
  a: {}
  b: {}
  none: {opt_out: true}
attributes:
  price: price_{alt}            # euros a bag
  origin: category(origin_{alt}, base="blend")
  organic: organic_{alt}
characteristics:
  age: age
signs: {price: negative}
money: price
wtp: true
split: {tasks: 2}
scenarios:
  organic_at_a_euro_more:
    set: {organic_a: 1, price_a: price_a + 1 - organic_a}
models:
  plain: {utility: linear, constants: [none], drop: [age]}
  classes: {extends: plain, classes: [2, 3], membership: [age]}
  mixed: {extends: plain, random: normal, correlated: true}
