#!/usr/bin/env bash
# The Fortran modules have each function, structure and constant of the C headers, with the same types and names.
# consumer/modules.f90 calls them, which shows whether a handle goes by value or by reference.
# shellcheck source=tests/install/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
require_programs gfortran
include=$checkout/caldgemm/include
modules=("$include"/caldgemm/{caldgemm,stream}.f90)

# From C text to a sorted line for each function and structure, with the differences that Fortran cannot see removed.
list_declarations() {
  tr '\n' ' ' | sed -E '
    s/__attribute__\(\(visibility\("default"\)\)\)|\bconst\b//g
    s/(typedef )?enum [^;]*;|typedef (int|struct [a-z_]+) [a-z_]+;//g
    s/\bcaldgemm_(status|layout|transpose|uplo|diag|side|type)\b/int/g
    s/\b(u?int64_t|size_t)\b/long/g
    s/[a-z]+ +\(\*([a-z]+)\)\([^)]*\)/void* \1/g
    s/\b(caldgemm_(options|context|request|buffer|stream|event|kernel)|void|char|(float|double)( _Complex)?)[ *]*\*/pointer /g
    s/\(void\)/()/g
    s/ +/ /g
    s/ ([,;)])/\1/g
    :each_member
    s/([{;] )([a-z_]+) ([a-z_]+), /\1\2 \3; \2 /
    t each_member
    s/ ?([*(]) ?/\1/g
    s/(\)|\} [a-z_]+); /\1\n/g' | sed 's/^ *//' | grep caldgemm_ | sort -u
}

grep -hv '^ *#' "$include"/caldgemm/{caldgemm,stream}.h | sed 's/CALDGEMM_API//' >headers.h
grep -v '^extern "C"\|^}$' headers.h | cc -E -P - >c.txt
gfortran -std=f2008 -Wall -Wextra -Werror -fsyntax-only -fc-prototypes "${modules[@]}" | cc -E -P - >fortran.txt
list_declarations <c.txt >c.list
grep -q '^int caldgemm_dgemm(pointer context, int layout' c.list || fail "the headers could not be parsed"
diff c.list <(list_declarations <fortran.txt) || fail "the headers (<) and the modules (>) differ"

grep -oE 'CALDGEMM_[A-Z0-9_]+' c.txt | sort -u | while read -r name; do
  equation=$(grep -ohE "\b$name = [0-9]+" "${modules[@]}") || fail "the modules lack $name" >&2
  echo "_Static_assert(${equation/=/==}, \"$name\");"
done >constants.c
cc -fsyntax-only -I"$include" -include caldgemm/stream.h constants.c

grep -oE 'caldgemm_[a-z0-9_]+\(' c.list | while read -r call; do
  grep -qF "$call" "$checkout/tests/install/consumer/modules.f90" || fail "consumer/modules.f90 does not call $call)"
done
