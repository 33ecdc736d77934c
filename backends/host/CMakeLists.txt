# The test device shares these commands.
add_library(host_commands STATIC host_int8.cpp host_kernels.cpp host_stream.cpp)
target_link_libraries(host_commands PUBLIC caldgemm_core)
caldgemm_compile_in_batches(host_commands)
caldgemm_optimize_when_sanitized(host_commands)

caldgemm_add_module(backend_host host_device.cpp)
target_link_libraries(backend_host PRIVATE host_commands)
add_dependencies(caldgemm backend_host)
