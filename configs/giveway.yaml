# Does a driver on the main lane give way to a merging vehicle? After Nakayama, Takayama &
# Yamashita (2004), whose survey is not public. `nnlogit simulate giveway` makes these 537 cases:
#   headway ~ gamma(6, 0.5) s,  acceleration ~ normal(0, 0.6) m/s2
#   V(give way) = -1.4 - 0.85 headway + 3.6 exp(-(acceleration / 0.5)^2 / 2)
title: Giving way at a merge (simulated data)
data:
  path: ../data/giveway_simulated.csv
  case: driver
  choice: choice
alternatives: [go_on, give_way]
characteristics:
  headway: headway
  acceleration: acceleration
models:
  linear: {utility: linear}
  nn1: {utility: nn1, nodes: [1, 2, 3]}
  nn2: {utility: nn2, nodes: [1, 2, 3]}
