install(FILES bash_completion.sh DESTINATION share/bash-completion/completions RENAME dgemm_bench)
install(FILES _dgemm_bench DESTINATION share/zsh/vendor-completions)
install(FILES dgemm_bench.fish DESTINATION share/fish/vendor_completions.d)

# The program writes its own manual page, so it has to run where it is built.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT dgemm_bench.1 COMMAND dgemm_bench --manual > dgemm_bench.1 DEPENDS dgemm_bench)
  add_custom_target(dgemm_bench_manual ALL DEPENDS dgemm_bench.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/dgemm_bench.1 DESTINATION share/man/man1)
endif()
