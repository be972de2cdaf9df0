# runmodel and the examples. Both see only the public header.
