# Commuters' stated choices in Sydney and Melbourne, after Hensher & Ton (1998), whose survey is not
# openly licensed. `nnlogit simulate commuter` makes these data from the attribute levels of their
# Table 1 and the two cities' nested logits of their Table 6, at the sizes of their Table 3.
# DA drive alone, RS ride share, BS bus, BW busway, TN train, LR light rail; a case shows four.
title: Commuter mode choice (simulated data)
data:
  path: ../data/commuter_simulated.csv
  layout: long
  case: case
  alternative: mode
  choice: chosen
alternatives: [DA, RS, BS, BW, TN, LR]
base: BW
attributes:
  cost: cost                # dollars, one way
  time: time                # minutes in the vehicle
  car_time: {DA: time, RS: time}
  transit_time: {BS: time, BW: time, TN: time, LR: time}
  parking: {DA: parking, RS: parking}
  access: {BS: access, BW: access, TN: access, LR: access}
signs:
  cost: negative
  time: negative
  car_time: negative
  transit_time: negative
  parking: negative
  access: negative
ratios:                     # dollars an hour
  value_of_time: {of: time, per: cost, times: 60}
  value_of_car_time: {of: car_time, per: cost, times: 60}
  value_of_transit_time: {of: transit_time, per: cost, times: 60}
  value_of_access: {of: access, per: cost, times: 60}
split:
  test: sample == "testing"
models:
  nested:                   # Sydney's tree, and the pool's
    utility: linear
    use: [cost, car_time, transit_time, parking, access]
    normalisation: unscaled
    nests:
      drive: [DA]
      rest: [RS, BS, BW, TN, LR]
  nested_melbourne:
    utility: linear
    use: [cost, time, parking, access]
    normalisation: unscaled
    nests:
      car: [DA, RS]
      transit: [BS, BW, TN, LR]
  ann:                      # 12-30-6: six availability flags, and the six attributes of Table 8
    utility: ann
    nodes: 30
    epochs: 1000
    inputs:                 # each is a sum over the modes shown: here, the mean of two
      fuel: {DA: cost / 2, RS: cost / 2}
      fare: {BS: cost / 2, BW: cost / 2, TN: cost / 2, LR: cost / 2}
      car_time: {DA: time / 2, RS: time / 2}
      transit_time: {BS: time / 2, BW: time / 2, TN: time / 2, LR: time / 2}
      access: {BS: access / 2, BW: access / 2, TN: access / 2, LR: access / 2}
      parking: {DA: parking / 2, RS: parking / 2}
