# Which bus fare earns most? `nnlogit simulate fares` makes these 1,500 trips from a plain logit:
#   V = constant - 0.05 minutes - 0.5 euros, with the constants car 0, bus 0.6 and bike -0.9
title: Bus fares (simulated data)
data:
  path: ../data/fares_simulated.csv
  choice: mode
  forecast_weight: expansion    # trips a day that each one stands for
alternatives:
  car: {available: car_available}
  bus: {}
  bike: {}
attributes:
  time: time_{alt}              # minutes
  cost: {car: cost_car, bus: cost_bus}    # euros
signs: {time: negative, cost: negative}
ratios:
  value_of_time: {of: time, per: cost, times: 60}
totals:
  riders: {bus: 1}
  revenue: {bus: cost_bus}
scenarios:
  dearer:
    set: {cost_bus: cost_bus * 1.2}
  fares:
    set: {cost_bus: cost_bus * factor}
    sweep: {factor: {from: 0.5, to: 2.5, steps: 5}}
    maximise: revenue
models:
  linear: {utility: linear}
  nested:
    utility: linear
    nests: {motor: [car, bus]}
