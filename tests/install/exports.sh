#!/usr/bin/env bash
# Each public library has its soname, and exports what its headers declare and nothing else.
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
install_and_move
cd "$prefix"

list_exports() { nm --dynamic --defined-only --format=just-symbols "$1" | sort; }

# check_library LIBRARY SOVERSION PATTERN HEADER...: PATTERN matches the names of its functions.
check_library() {
  readelf --dynamic "$1" | grep -qF "soname: [$(basename "$1").$2]" || fail "$1 does not have soversion $2"
  (($# > 2)) || return 0
  diff <(grep -ohE "\b$3\(" "${@:4}" | tr -d '(' | sort -u) <(list_exports "$1") ||
    fail "$1 exports (>) other names than its headers declare (<)"
}

major=${VERSION%%.*}
for library in lib/*.so lib/caldgemm/lib*.so; do
  case ${library##*/} in
    libcaldgemm.so) check_library "$library" "$major" 'caldgemm_[a-z0-9_]+' include/caldgemm/{caldgemm,stream}.h ;;
    libcaldgemm_hpl.so)
      check_library "$library" "$major" 'caldgemm_hpl_[a-z_]+' <(grep -v ^typedef include/caldgemm/hpl_glue.h)
      ;;
    libcaldgemm_blas.so)
      check_library "$library" "$major"
      ! list_exports "$library" | grep -vE '^(scipy_)?(cblas_)?[sdcz][a-z2]{4,5}_?(64_?)?$' || fail "these are no BLAS names"
      ;;
    libclBLAS.so) check_library "$library" 2 'clblas[A-Za-z]+' include/caldgemm/clblas/clBLAS.h ;;
    libcaldgemm_core.so) ;; # Private to the installation.
    *) fail "this test does not know $library" ;;
  esac
done
