title: Rounding as nnlogit 0.2.1 did it, where 1.0 // 0.2 was 4 (simulated data)
data: {path: simulated_trips.csv, choice: mode}
alternatives: [car, bus]
attributes: {time: "time_{alt}"}
characteristics: {band: fare // 0.2, rest: fare % 0.2, tenths: floor(fare / 0.1) ** 2}
scenarios: {dearer: {set: {fare: fare + 0.2}}}
models:
  linear: {utility: linear}
  formula: {utility: formula, parameters: [b, c], utilities: {car: b * time, bus: b * time + c * (fare // 0.2)}}
  monotone: {utility: monotone, nodes: 2, starts: 1}
