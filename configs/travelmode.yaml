# 210 real trips between Sydney and Melbourne. Data: Greene & Hensher (1997), public domain, as
# shipped with statsmodels. The sample is choice-based, so its shares are not the market's.
title: Sydney-Melbourne travel mode (Greene & Hensher 1997)
data:
  path: ../data/travelmode.csv
  layout: long
  case: individual
  alternative: mode
  choice: choice
alternatives:
  air: {code: 1}
  train: {code: 2}
  bus: {code: 3}
  car: {code: 4}
base: car
attributes:
  cost: gc                  # generalised cost, dollars
  wait: ttme                # minutes at the terminal; 0 for car
  income_air: {air: hinc}   # household income, thousands of dollars
signs: {cost: negative, wait: negative}
ratios:
  value_of_waiting: {of: wait, per: cost, times: 60}   # dollars an hour
scenarios:
  dearer_air:
    set:
      gc: {air: gc * 1.2}
  no_bus:
    remove: [bus]
models:
  linear: {utility: linear}
  nested:
    utility: linear
    nests:
      ground: [train, bus, car]
