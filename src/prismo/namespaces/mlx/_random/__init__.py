"""What is behind `random`. A seed's numbers never change, so neither may the order of any draws.

- `bit_generators`: seeds, states, and the stream that they give.
- `parameters`: taking and checking arguments.
- `primitives`, `gammas`, `counts`: the algorithms. They take a fixed number of steps, so none waits
  for the device, and they keep what float32 would round in int64.
- `continuous`, `discrete`, `vectors`, `choosing`: the methods that the two interfaces share.
"""
