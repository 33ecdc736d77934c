# shellcheck shell=bash
# Completion of dgemm_bench for bash. The program itself knows its commands and flags.
_dgemm_bench() {
  local words
  # Bash breaks a word at : and =, as in `--devices cuda:0`, so the line is split again, at spaces only.
  read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:0:COMP_POINT} != *[[:space:]] ]] || words+=("")
  mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null | cut -f 1)
  case ${COMPREPLY[0]:-} in
    :files) COMPREPLY=() && compopt -o default ;;
    :programs) mapfile -t COMPREPLY < <(compgen -c -- "$2") && compopt -o default ;;
  esac
}
complete -F _dgemm_bench dgemm_bench
