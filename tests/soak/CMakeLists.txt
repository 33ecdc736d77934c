caldgemm_add_tests(soak
  random_calls.cpp
  soak_test.cpp
  unreliable_device.cpp
)
